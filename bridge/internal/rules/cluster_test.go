package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

// sharedCluster starts on first use, so that fuzzing and benchmarks start none.
var sharedCluster func() *cluster.Cluster

func TestMain(m *testing.M) {
	sandbox.Main(m, func(t sandbox.T) {
		sharedCluster = sync.OnceValue(func() *cluster.Cluster { return cluster.Start(t, cluster.Options{}) })
	})
}

// live is an object on the API server, which a test writes to as the bridge does.
type live struct {
	t      *testing.T
	rule   Rule
	client dynamic.ResourceInterface
	stored *unstructured.Unstructured
	state  State
}

func create(t *testing.T, s subject) *live {
	t.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(s.rule.Kind)
	l := &live{t: t, rule: s.rule, client: sharedCluster().Dynamic.Resource(resource).Namespace("default")}
	if s.rule.Kind.Kind == "EdgeConfig" {
		l.client = sharedCluster().Dynamic.Resource(resource)
	}
	object := &unstructured.Unstructured{Object: fields(s.manifest)}
	object.SetGroupVersionKind(s.rule.Kind)
	object.SetGenerateName(s.name + "-")
	l.store(l.client.Create(t.Context(), object, metav1.CreateOptions{}))
	return l
}

func (l *live) store(object *unstructured.Unstructured, err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatalf("refused: %.2000v", err)
	}
	l.stored = object
}

// write stores an edit, and fails unless it reads back the same.
func (l *live) write(edit func(*unstructured.Unstructured)) {
	l.t.Helper()
	want := l.stored.DeepCopy()
	edit(want)
	differs := func(part string) bool {
		return string(encode(want.Object[part])) != string(encode(l.stored.Object[part]))
	}
	if differs("spec") {
		l.store(l.client.Update(l.t.Context(), want, metav1.UpdateOptions{FieldValidation: "Strict"}))
		want.SetResourceVersion(l.stored.GetResourceVersion())
	}
	if differs("status") {
		l.store(l.client.UpdateStatus(l.t.Context(), want, metav1.UpdateOptions{FieldValidation: "Strict"}))
	}
	equal(l.t, "the stored spec", want.Object["spec"], l.stored.Object["spec"])
	equal(l.t, "the stored status", want.Object["status"], l.stored.Object["status"])
}

func (l *live) apply(in Input) (out Outcome) {
	l.t.Helper()
	in.Previous = l.state
	l.write(func(object *unstructured.Unstructured) { out = l.rule.Apply(object, in) })
	l.state = out.State
	checkSettled(l.t, l.rule, l.stored, in, out)
	checkBounded(l.t, l.stored, out)
	return out
}

func (l *live) clear() {
	l.t.Helper()
	l.write(func(object *unstructured.Unstructured) { l.rule.Clear(object, l.state.OwnedEntries) })
	l.state = State{}
}

func (l *live) play(s subject, d dice, steps int) {
	l.t.Helper()
	f := newFleet(1 + d.IntN(len(deviceNames)))
	for range steps {
		if d.IntN(8) == 0 {
			l.clear()
			continue
		}
		f.stir(d, s)
		// The bridge's clock can step back, as when another replica takes over.
		l.apply(f.input(State{}, noon.Add(time.Duration(d.IntN(3600_000))*time.Millisecond)))
	}
}

func TestTheAPIServerStoresWhatEachRuleWrites(t *testing.T) {
	t.Run("testdata", func(t *testing.T) { exercise(t, filepath.Join(sandbox.Root(t), "testdata", "crds"), subjects()) })

	// The CRDs that Sedna and Katalyst publish are too large to keep here.
	if folder := os.Getenv("OUTVANE_TEST_CRDS"); folder != "" {
		published := slices.DeleteFunc(subjects(), func(s subject) bool {
			return s.rule.Kind.Group != "sedna.io" && s.rule.Kind != builtin("ServiceProfileDescriptor").Kind
		})
		args := []string{"delete", "crd"}
		for _, s := range published {
			resource, _ := meta.UnsafeGuessKindToResource(s.rule.Kind)
			args = append(args, resource.GroupResource().String())
		}
		sharedCluster().Kubectl(t, args...)
		t.Run("published", func(t *testing.T) { exercise(t, folder, published) })
	}
}

// overflowing is a crowd that just overflows the list of each rule whose list grows with the fleet.
var overflowing = map[string]int{"edgeservice": 1500, "joint": 2000, "feature": 2000, "service": 5000, "ingress": 5000}

func exercise(t *testing.T, crdFolder string, all []subject) {
	var manifests []string
	for _, file := range must(filepath.Glob(filepath.Join(crdFolder, "*.yaml"))) {
		manifests = append(manifests, string(must(os.ReadFile(file))))
	}
	sharedCluster().InstallCRDs(t, manifests...)
	for _, s := range all {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			l := create(t, s)
			l.clear()
			l.play(s, seeded(1), 60)

			l = create(t, s)
			devices, overflows := overflowing[s.name]
			out := l.apply(s.crowd(max(devices, 300)))
			if overflows && !slices.ContainsFunc(out.Warnings, func(w Warning) bool { return w.Reason == "TooManyEntries" }) {
				t.Errorf("%d devices do not fill the list", devices)
			}
			l.clear()
		})
	}
}

func TestTheAPIServerTakesEveryJobStatus(t *testing.T) {
	variants := []string{"", "suspend: true, ", "completionMode: Indexed, completions: 3, ",
		"completionMode: Indexed, completions: 3, backoffLimitPerIndex: 1, successPolicy: {rules: [{succeededCount: 1}]}, "}
	ends := map[string]int{}
	for seed := range 60 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := subject{"job", builtin("Job"), "spec: {" + variants[seed%len(variants)] + jobTemplate + "}", dice.jobReport}
			l := create(t, s)
			// Backdated, so that the devices' times are not all taken for those of wrong clocks.
			l.rule.Apply = func(object *unstructured.Unstructured, in Input) Outcome {
				defer object.SetCreationTimestamp(object.GetCreationTimestamp())
				object.SetCreationTimestamp(metav1.NewTime(noon.Add(-time.Hour)))
				return s.rule.Apply(object, in)
			}
			l.play(s, seeded(seed), 15)
			l.clear()
			for _, end := range []string{jobComplete, jobFailed} {
				if _, ok := trueCondition(l.stored, end); ok {
					ends[end]++
				}
			}
		})
	}
	if ends[jobComplete] < 5 || ends[jobFailed] < 5 {
		t.Errorf("too few sequences reach each end: %v", ends)
	}
}

func TestKubectlWait(t *testing.T) {
	wait := func(l *live, condition string) error {
		name := strings.ToLower(l.rule.Kind.Kind) + "/" + l.stored.GetName()
		_, err := sharedCluster().TryKubectl(t, "wait", "--timeout=0", "--for=condition="+condition, name)
		return err
	}
	service, batch := create(t, subjectNamed("edgeservice")), create(t, subjectNamed("job"))
	service.apply(input(`a {"status":{"phase":"Ready"}}`))
	batch.apply(input("a " + jobDone))
	equal(t, "errors", "<nil> <nil>", fmt.Sprint(wait(service, "Ready"), wait(batch, "complete")))

	service.write(func(object *unstructured.Unstructured) { set(object, "v2", "spec", "config", "model") })
	if wait(service, "Ready") == nil {
		t.Error("Ready on the old generation satisfied kubectl wait")
	}
}
