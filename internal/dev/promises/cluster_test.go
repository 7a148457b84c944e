package promises

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/topics"
)

func resources(t *testing.T, dir string) []unstructured.Unstructured {
	return decode[unstructured.UnstructuredList](t, read(t, filepath.Join(dir, "resources.json"))).Items
}

func clientOf(c *cluster.Cluster, o unstructured.Unstructured) dynamic.ResourceInterface {
	return c.Dynamic.Resource(o.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(o.GetKind()) + "s")).Namespace(o.GetNamespace())
}

// create makes the object anew, and so with a new uid and no status.
func create(t *testing.T, c *cluster.Cluster, o unstructured.Unstructured) *unstructured.Unstructured {
	fresh := o.DeepCopy()
	fresh.SetResourceVersion("")
	made, err := clientOf(c, o).Create(t.Context(), fresh, metav1.CreateOptions{FieldValidation: "Strict"})
	must(t, err)
	return made
}

// content is an object without the metadata that the API server sets.
func content(o *unstructured.Unstructured) map[string]any {
	kept := maps.Clone(o.Object)
	kept["metadata"] = []any{o.GetName(), o.GetLabels(), o.GetAnnotations()}
	return kept
}

func TestCluster(t *testing.T) {
	c := cluster.Start(t, cluster.Options{})
	emptied := func(t *testing.T) *cluster.Cluster {
		c.Kubectl(t, "delete", "edgedevices,edgegroups,edgeservices,edgeconfigs,edgereports,configmaps", "--all")
		return c
	}
	eachRelease(t, func(t *testing.T, dir string) {
		t.Run("takes old resources whole", func(t *testing.T) {
			takesResources(t, emptied(t), dir, "EdgeDevice", "EdgeGroup", "EdgeReport", "EdgeService")
		})
		t.Run("the bridge follows an agent", func(t *testing.T) {
			eachAge(t, func(t *testing.T, age func(*testing.T, Message) []byte) { followsAgent(t, emptied(t), dir, age) })
		})
	})
	t.Run("joined", func(t *testing.T) {
		eachJoined(t, func(t *testing.T, dir string) {
			t.Run("takes old rollouts whole", func(t *testing.T) { takesResources(t, emptied(t), dir, "EdgeConfig", "EdgeDevice", "EdgeReport") })
			t.Run("the fleet carries on", func(t *testing.T) { carriesOn(t, emptied(t), dir) })
		})
	})
}

func takesResources(t *testing.T, c *cluster.Cluster, dir string, wantKinds ...string) {
	scheme := runtime.NewScheme()
	must(t, v1alpha1.AddToScheme(scheme))
	kinds := map[string]bool{}
	for _, old := range resources(t, dir) {
		kinds[old.GetKind()] = true
		stored := create(t, c, old)
		if status, has := old.Object["status"]; has {
			stored.Object["status"] = status
			var err error
			stored, err = clientOf(c, old).UpdateStatus(t.Context(), stored, metav1.UpdateOptions{FieldValidation: "Strict"})
			must(t, err)
		}
		equal(t, "pruned from an "+old.GetKind(), lost(content(&old), content(stored)), "")

		typed, err := scheme.New(old.GroupVersionKind())
		must(t, err)
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(old.Object, typed, true))
	}
	equal(t, "kinds", slices.Sorted(maps.Keys(kinds)), wantKinds)
}

// followsAgent plays the device's side of the recording to today's bridge, which must write what the recorded one did.
func followsAgent(t *testing.T, c *cluster.Cluster, dir string, age func(*testing.T, Message) []byte) {
	var uids []string
	old := resources(t, dir)
	for _, o := range old {
		if o.GetKind() == "EdgeService" || o.GetKind() == "EdgeGroup" {
			uids = append(uids, string(o.GetUID()), string(create(t, c, o).GetUID()))
		}
	}
	played, err := Rewrite(slices.DeleteFunc(recording(t, dir), toDevice), func(m Message) []byte {
		return []byte(strings.NewReplacer(uids...).Replace(string(age(t, m))))
	})
	must(t, err)
	s := newStack(t)
	s.Cluster = c
	bridge, tap := s.StartBridge("--leader-elect=false"), s.Tap("outvane/v1/default/control/#")
	tap.Publish("outvane/v1/default/devices/pi-7/later", []byte("not even JSON"))
	for _, m := range played {
		tap.Publish(m.Topic.String(), m.Payload)
	}

	samples, batches := payloadsOf(played, topics.KindSample), payloadsOf(played, topics.KindBacklog)
	heartbeat := decode[topics.Sample](t, samples[len(samples)-1])
	sandbox.Eventually(t, "the statuses of the recording", func() (err error) {
		heartbeat.Seq++
		tap.Publish(s.Topic(device, topics.KindSample), bytes.Replace(samples[len(samples)-1], []byte(`"seq":`), fmt.Appendf(nil, `"seq":%d,"was":`, heartbeat.Seq), 1))
		for _, o := range old {
			if o.GetKind() == "EdgeReport" { // named after a uid, and the service's totals come from it
				continue
			}
			now, getErr := clientOf(c, o).Get(t.Context(), o.GetName(), metav1.GetOptions{})
			if getErr != nil {
				return getErr
			}
			if diff := lost(steady(o.Object["status"]), steady(now.Object["status"])); diff != "" {
				err = errors.Join(err, fmt.Errorf("%s: %s", o.GetKind(), diff))
			}
		}
		return err
	})

	// Whether a record is stored or put off depends on today's date. None may be rejected or go unanswered.
	for _, batch := range batches {
		sandbox.Eventually(t, "an answer to each record of a batch", func() error {
			tap.Publish(s.Topic(device, topics.KindBacklog), batch) // as a device does while the bridge is busy
			return unanswered(t, backlogLines(t, [][]byte{batch}), tap.Payloads(device, topics.KindAck))
		})
	}
	sandbox.Eventually(t, "an answer to each live record", func() error {
		return unanswered(t, slices.Concat(samples, payloadsOf(played, topics.KindEvent)), tap.Payloads(device, topics.KindAck))
	})
	malformed, err := bridge.Metric("outvane_bridge_refusals_total", `reason="malformed"`)
	must(t, err)
	equal(t, "messages refused as malformed", malformed, 0)
}

func unanswered(t *testing.T, records, acks [][]byte) error {
	var answered []topics.Range
	for _, payload := range acks {
		ack := decode[topics.Ack](t, payload)
		answered = slices.Concat(answered, ack.Stored, ack.Retry)
	}
	for _, record := range records {
		stamp := decode[topics.Stamp](t, record)
		if !slices.ContainsFunc(answered, func(r topics.Range) bool { return r.Contains(stamp.RunID, stamp.Seq) }) {
			return fmt.Errorf("no ack takes %s", record)
		}
	}
	return nil
}

// steady leaves out of a status its wording, and what depends on the moment at which it was written.
func steady(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range value {
			if !strings.HasSuffix(key, "Time") && !slices.Contains([]string{"message", "buffer", "usage", "usagePercent"}, key) {
				kept[key] = steady(field)
			}
		}
		return kept
	case []any:
		kept := slices.Clone(value)
		for i, item := range kept {
			kept[i] = steady(item)
		}
		return kept
	}
	return value
}
