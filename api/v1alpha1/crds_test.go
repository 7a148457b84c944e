package v1alpha1_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	sandbox.Main(m, func(t sandbox.T) { shared = cluster.Start(t, cluster.Options{}) })
}

func manifest(kind, name, fields string) string {
	return fmt.Sprintf("apiVersion: outvane.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\n%s\n", kind, name, fields)
}

// create makes an object that lasts as long as t, and returns its name for kubectl.
func create(t *testing.T, kind, fields string) string {
	t.Helper()
	shared.Apply(t, manifest(kind, "example", fields))
	object := kind + "/example"
	t.Cleanup(func() { shared.Kubectl(t, "delete", object) })
	return object
}

func setStatus(t *testing.T, object, status string) error {
	t.Helper()
	_, err := shared.TryKubectl(t, "patch", object, "--subresource=status", "--type=merge", "-p", "status: "+status)
	return err
}

func wantRefusal(t *testing.T, err error, message string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want a refusal that says %q", err, message)
	}
}

func TestKubectlShowsEachKindByItsShortName(t *testing.T) {
	for _, tc := range []struct{ kind, short, spec, status, row string }{
		{
			kind: "EdgeDevice", short: "edev",
			status: `{capacity: {cpu: "4"}, usagePercent: {cpu: 10, memory: 20, ephemeral-storage: 30}, problems: DiskPressure,
				buffer: {produced: 9, acked: 2, pending: 7, dropped: 0},
				conditions: [{type: Ready, status: "True", reason: EdgeReady, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`,
			row: "example True EdgeReady 4 10 20 30 7 DiskPressure",
		},
		{
			kind: "EdgeGroup", short: "egrp",
			spec: `spec: {selector: {matchExpressions: [{key: site, operator: In, values: [a]}, {key: gpu, operator: Exists}]}}`,
			status: `{devices: 3, ready: 2, capacity: {cpu: "8", nvidia.com/gpu: "1"},
				usagePercent: {cpu: 10, memory: 20, ephemeral-storage: 30}, worst: [{name: pi-3, reason: LinkLost}]}`,
			row: "example 3 2 8 1 10 20 30 pi-3",
		},
		{
			kind: "EdgeService", short: "esvc",
			status: `{assigned: 5, reporting: 4, upToDate: 3, ready: 2, failed: 0, lastVerifiedTime: "` + time.Now().Add(-100*time.Hour-time.Minute).Format(time.RFC3339) + `",
				 metrics: [{name: fps, sum: 3, min: 0.5, mean: 1.5, max: 2.5}],
				conditions: [{type: Ready, status: "False", reason: Waiting, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`,
			row: "example False 5 4 3 2 0 4d4h",
		},
		{
			kind: "EdgeReport", short: "erep",
			spec: `spec: {object: job.batch/default/a, uid: u, device: pi-1, sources: [{source: s, counters: {frames: 1.5}}]}`,
			row:  "example job.batch/default/a pi-1",
		},
	} {
		t.Run(tc.kind, func(t *testing.T) {
			object := create(t, tc.kind, tc.spec)
			if tc.status != "" {
				if err := setStatus(t, object, tc.status); err != nil {
					t.Fatal(err)
				}
			}
			row := strings.Fields(shared.Kubectl(t, "get", tc.short, "example", "--no-headers"))
			if got := row[:len(row)-1]; !slices.Equal(got, strings.Fields(tc.row)) { // the last is the age
				t.Errorf("got %q, want %q", got, tc.row)
			}
		})
	}
}

func TestAServiceKeepsAnyConfig(t *testing.T) {
	const config = `{"model":{"layers":[1,2.5,"three"]}}`
	object := create(t, "EdgeService", "spec: {config: "+config+"}")
	if got := shared.Kubectl(t, "get", object, "-o", "jsonpath={.spec.config}"); got != config {
		t.Errorf("got %s, want %s", got, config)
	}
}

func TestBadObjectsAreRefused(t *testing.T) {
	for name, tc := range map[string]struct{ manifest, message string }{
		"long name":         {manifest("EdgeDevice", strings.Repeat("a", 64), ""), "at most 63 characters"},
		"unknown operator":  {manifest("EdgeGroup", "bad", "spec: {selector: {matchExpressions: [{key: a, operator: Equals}]}}"), "operator must be In,"},
		"bare selector":     {manifest("EdgeGroup", "bad", "spec: {selector: {site: a}}"), `unknown field "spec.selector.site"`},
		"scalar config":     {manifest("EdgeService", "bad", "spec: {config: 1}"), "spec.config"},
		"report of nothing": {manifest("EdgeReport", "bad", `spec: {object: "", uid: u}`), "spec.object"},
		"one source twice":  {manifest("EdgeReport", "bad", "spec: {object: a, uid: u, sources: [{source: s}, {source: s}]}"), "Duplicate value"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, shared.TryApply(t, tc.manifest), tc.message) })
	}
}

func TestBadStatusIsRefused(t *testing.T) {
	device, group := create(t, "EdgeDevice", ""), create(t, "EdgeGroup", "")
	for _, tc := range []struct{ object, status, message string }{
		{device, "{buffer: {produced: 0, acked: 0, pending: -1, dropped: 0}}", "status.buffer.pending: Invalid"},
		{device, "{capacity: {cpu: many}}", "status.capacity.cpu: Invalid"},
		{device, "{conditions: [{type: Ready, status: Maybe}]}", `Unsupported value: "Maybe"`},
		{group, "{devices: -1, ready: 0}", "status.devices: Invalid"},
		{group, "{devices: 6, ready: 0, worst: [" + strings.Repeat("{name: a, reason: b}, ", 6) + "]}", "status.worst: Too many"},
	} {
		wantRefusal(t, setStatus(t, tc.object, tc.status), tc.message)
	}
}
