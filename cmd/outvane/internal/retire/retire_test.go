package retire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/topics"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func retirement(printed *[]string, names ...string) Retirement {
	return Retirement{Fleet: "f", Names: names, Wait: sandbox.Timeout, Print: func(line string) { *printed = append(*printed, line) }}
}

func TestOnlyTheNamedDevicesTopicsAreCleared(t *testing.T) {
	t.Parallel()
	var printed []string
	r := retirement(&printed, "a.1", "viewer_v")
	r.Broker = mqtt.Broker{URL: sandbox.StartBroker(t, sandbox.BrokerOptions{}).URL}
	topic := func(fleet, device string, kind topics.Kind) string {
		return topics.Topic{Fleet: fleet, Device: device, Kind: kind}.String()
	}
	cleared := []string{topic("f", "a.1", topics.KindPresence), topic("f", "a.1", topics.KindState), "homeassistant/device/a_1/config"}
	kept := []string{topic("f", "b", topics.KindPresence), topic("g", "a.1", topics.KindPresence)}
	ctx, cancel := context.WithTimeout(t.Context(), sandbox.Timeout)
	defer cancel()
	writer, err := r.dial(ctx, "", nil, func(mqtt.Message) {})
	check(t, err)
	defer writer.Close()
	for _, name := range slices.Concat(cleared, kept) {
		check(t, writer.Deliver(ctx, mqtt.Message{Topic: name, Payload: []byte("x"), Retained: true}))
	}

	for range 2 { // it is safe to run again
		check(t, r.OnBroker(ctx))
	}

	// The broker sends what it retains before any later message.
	var left []string
	end := make(chan struct{})
	reader, err := r.dial(ctx, "", []string{"#"}, func(m mqtt.Message) {
		if m.Retained {
			left = append(left, m.Topic)
		} else if m.Topic == "end" {
			close(end)
		}
	})
	check(t, err)
	defer reader.Close()
	check(t, writer.Deliver(ctx, mqtt.Message{Topic: "end"}))
	select {
	case <-end:
	case <-ctx.Done():
		t.Fatal("the last message did not come")
	}
	if diff := cmp.Diff(kept, slices.Sorted(slices.Values(left))); diff != "" {
		t.Errorf("retained, -want +got:\n%s", diff)
	}

	check(t, r.CheckACL(ctx))
	if last := printed[len(printed)-1]; !strings.Contains(last, "lets anybody publish") {
		t.Errorf("of an open broker it says %q", last)
	}
}

func TestABrokerThatDropsTooMuchOrTooLittleIsAnError(t *testing.T) {
	t.Parallel()
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{
		ACL: "user reader\ntopic read #\nuser anything\ntopic readwrite #\n", Passwords: map[string]string{"reader": "secret", "anything": "secret"},
	})
	var printed []string
	r := retirement(&printed, "a")
	r.Broker, r.Wait = mqtt.Broker{URL: broker.URL, Username: "reader", PasswordFile: sandbox.WriteFile(t, "password", "secret")}, 0
	if err := r.OnBroker(t.Context()); err == nil || !strings.Contains(err.Error(), "drops this identity's messages") {
		t.Errorf("with no right to write: %v", err)
	}
	r.Broker.Username = "anything"
	if err := r.CheckACL(t.Context()); !errors.Is(err, aclcheck.ErrNotEnforced) {
		t.Errorf("with every right: %v", err)
	}
	if len(printed) > 0 {
		t.Errorf("it printed %q", printed)
	}
}

func inFleet(name, fleet string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{v1alpha1.FleetLabel: fleet}}
}

// newCluster has the devices a and b of the fleet f, c of another, and Jobs of which only "waiting" still waits for a.
func newCluster(t *testing.T) *fake.FakeDynamicClient {
	scheme := runtime.NewScheme()
	check(t, errors.Join(v1alpha1.AddToScheme(scheme), batchv1.AddToScheme(scheme)))
	objects := []runtime.Object{
		&v1alpha1.EdgeDevice{ObjectMeta: inFleet("a", "f")}, &v1alpha1.EdgeDevice{ObjectMeta: inFleet("b", "f")}, &v1alpha1.EdgeDevice{ObjectMeta: inFleet("c", "g")},
	}
	for name, edit := range map[string]func(*batchv1.Job, *v1alpha1.EdgeReport){
		"waiting":       func(*batchv1.Job, *v1alpha1.EdgeReport) {},
		"recreated":     func(job *batchv1.Job, _ *v1alpha1.EdgeReport) { job.UID = "new" },
		"deleted":       func(job *batchv1.Job, _ *v1alpha1.EdgeReport) { job.Namespace = "elsewhere" },
		"other-devices": func(_ *batchv1.Job, record *v1alpha1.EdgeReport) { record.Spec.Assignment.Devices = []string{"b"} },
		"other-fleet":   func(_ *batchv1.Job, record *v1alpha1.EdgeReport) { record.Labels[v1alpha1.FleetLabel] = "g" },
		"finished": func(job *batchv1.Job, _ *v1alpha1.EdgeReport) {
			job.Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: "True"}}
		},
	} {
		job, record := &batchv1.Job{ObjectMeta: inFleet(name, "f")}, &v1alpha1.EdgeReport{ObjectMeta: inFleet(name, "f")}
		job.Namespace, job.Annotations = "shop", map[string]string{v1alpha1.SkipAnnotation: "z"}
		record.Namespace, record.Labels[v1alpha1.AssignmentLabel] = metav1.NamespaceDefault, "true"
		record.Spec = v1alpha1.EdgeReportSpec{Object: "job.batch/shop/" + name, UID: job.UID, Assignment: &v1alpha1.AssignmentRecord{Devices: []string{"a", "b"}}}
		edit(job, record)
		objects = append(objects, job, record)
	}
	return fake.NewSimpleDynamicClient(scheme, objects...)
}

func writes(client *fake.FakeDynamicClient) (all []string) {
	for _, action := range client.Actions() {
		switch action := action.(type) {
		case clienttesting.PatchActionImpl:
			all = append(all, fmt.Sprintf("patch %s %s", action.Name, action.Patch))
		case clienttesting.DeleteActionImpl:
			all = append(all, "delete "+action.Name)
		}
	}
	return all
}

func TestWaitingJobsGoOnAndOnlyTheFleetsOwnDeviceIsDeleted(t *testing.T) {
	var printed []string
	client := newCluster(t)
	check(t, retirement(&printed, "a", "c", "d", "viewer_v").InCluster(t.Context(), client))
	if diff := cmp.Diff([]string{`patch waiting {"metadata":{"annotations":{"outvane.dev/skip-devices":"a,z"}}}`, "delete a"}, writes(client)); diff != "" {
		t.Errorf("writes, -want +got:\n%s", diff)
	}
	if diff := cmp.Diff([]string{
		"The Job shop/waiting goes on without a.", "Deleted the EdgeDevice a.",
		"The EdgeDevice c is of the fleet g, and is left alone.", "The cluster has no EdgeDevice d.",
	}, printed); diff != "" {
		t.Errorf("printed, -want +got:\n%s", diff)
	}
}

func TestADeviceStaysUntilItsJobsHaveLetGo(t *testing.T) {
	var printed []string
	client, refusal := newCluster(t), errors.New("refused")
	client.PrependReactor("patch", "jobs", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, refusal })
	if err := retirement(&printed, "a").InCluster(t.Context(), client); !errors.Is(err, refusal) || slices.Contains(writes(client), "delete a") {
		t.Errorf("it ended with %v, after %q", err, writes(client))
	}
}
