package rules

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func builtin(kind string) Rule { return builtinWith(kind, Options{}) }

func builtinWith(kind string, options Options) Rule {
	all := Builtin(options)
	return all[slices.IndexFunc(all, func(r Rule) bool { return r.Kind.Kind == kind })]
}

// fields reads YAML as a client reads an object, with whole numbers as int64.
func fields(source string) map[string]any {
	var result map[string]any
	if err := utiljson.Unmarshal(must(yaml.YAMLToJSON([]byte(source))), &result); err != nil {
		panic(err)
	}
	if result == nil {
		result = map[string]any{}
	}
	return result
}

// newObject is at generation 1 and an hour old, unless source says otherwise.
func newObject(source string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields(source)}
	object.SetGeneration(max(1, object.GetGeneration()))
	set(object, timestamp(noon.Add(-time.Hour)), "metadata", "creationTimestamp")
	return object
}

// input reads lines of the form `DEVICE[/SOURCE][!] [BODY]`, in sorted order. "!"
// marks a stale report, which had a status unless it starts with its counters. Each has changed later than the one before.
func input(lines ...string) Input {
	in := Input{Now: noon}
	for i, line := range lines {
		who, body, _ := strings.Cut(line, " ")
		who, stale := strings.CutSuffix(who, "!")
		name, source, _ := strings.Cut(who, "/")
		if len(in.Devices) == 0 || in.Devices[len(in.Devices)-1].Name != name {
			in.Devices = append(in.Devices, Device{Name: name})
		}
		if body == "" {
			continue
		}
		report := Report{Source: "default", Fresh: !stale, Expired: stale && !strings.HasPrefix(body, `{"counters"`), Changed: noon.Add(time.Duration(i))}
		if source != "" {
			report.Source = source
		}
		report.ObservedGeneration = 1
		if err := json.Unmarshal([]byte(body), &report.ReportBody); err != nil {
			panic(line + ": " + err.Error())
		}
		device := &in.Devices[len(in.Devices)-1]
		device.Reports = append(device.Reports, report)
	}
	return in
}

// example is one row of a rule's table.
type example struct {
	name    string
	object  string
	written []string
	reports []string
	// want is the status, without devicesAtFault and the times of its conditions. With wantSpec empty, the spec must not change.
	want, wantSpec string
	warnings       []string // the start of each "Reason: message"
}

func runExamples(t *testing.T, rule Rule, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			object, in := newObject(e.object), input(e.reports...)
			in.Previous.OwnedEntries = e.written
			spec := get[map[string]any](object.DeepCopy(), "spec")
			if e.wantSpec != "" {
				spec = fields(e.wantSpec)
			}
			out := rule.Apply(object, in)
			equal(t, "status", fields(e.want), statusWithout(object, append(conditionTimes, "devicesAtFault")...))
			equal(t, "spec", spec, get[map[string]any](object, "spec"))
			if !slices.EqualFunc(out.Warnings, e.warnings, func(w Warning, want string) bool {
				return strings.HasPrefix(w.Reason+": "+w.Message, want)
			}) {
				t.Errorf("warnings:\n got %q\nwant %q", out.Warnings, e.warnings)
			}
			checkSettled(t, rule, object, in, out)
		})
	}
}

// checkSettled fails unless a later pass over the same reports changes nothing.
func checkSettled(t testing.TB, rule Rule, object *unstructured.Unstructured, in Input, out Outcome) {
	t.Helper()
	again := object.DeepCopy()
	in.Previous, in.Now = out.State, in.Now.Add(time.Hour)
	equal(t, "a second pass's outcome", out, rule.Apply(again, in))
	equal(t, "a second pass", object.Object, again.Object)
}

func equal[T any](t testing.TB, what string, want, got T) {
	t.Helper()
	if string(encode(want)) != string(encode(got)) {
		t.Fatalf("%s (-want +got):\n%.4000s", what, cmp.Diff(want, got))
	}
}

var conditionTimes = []string{"lastTransitionTime", "lastUpdateTime", "lastProbeTime", "lastHeartbeatTime"}

// statusWithout returns the status less some fields, its own or its conditions'.
func statusWithout(object *unstructured.Unstructured, names ...string) map[string]any {
	object = object.DeepCopy()
	for _, name := range names {
		remove(object, "status", name)
		for _, c := range get[[]any](object, "status", "conditions") {
			delete(c.(map[string]any), name)
		}
	}
	if status := get[map[string]any](object, "status"); status != nil {
		return status
	}
	return map[string]any{}
}

// unreadable is the start of the warning about device b.
func unreadable(detail string) []string {
	return []string{"UnreadableReport: Left out the report of device b, source default: " + detail}
}

// manual returns the code blocks under one heading of the manual.
func manual(heading string) (blocks []string) {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../../../docs/reference/kinds.md"))), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}
