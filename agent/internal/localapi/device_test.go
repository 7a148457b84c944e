package localapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// memoryDevice is a Device with no disk and no link.
type memoryDevice struct {
	writeTime   time.Duration
	unread      atomic.Bool
	mu          sync.Mutex
	reports     map[string]topics.Report
	resources   map[string]string
	assignments []topics.Assignment
	changed     chan struct{}
	failure     error    // what Report returns
	calls       []string // of Fetched and Waiting
}

func newDevice(assigned ...string) *memoryDevice {
	d := &memoryDevice{reports: map[string]topics.Report{}, resources: map[string]string{}, changed: make(chan struct{})}
	d.assign(1, assigned...)
	return d
}

// assign replaces all assignments.
func (d *memoryDevice) assign(generation int, objects ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.assignments = nil
	for _, object := range objects {
		ref, err := topics.ParseObjectRef(object)
		if err != nil {
			panic(err)
		}
		manifest := fmt.Appendf(nil, `{"metadata":{"name":%q,"generation":%d}}`, ref.Name, generation)
		d.assignments = append(d.assignments, topics.Assignment{Object: ref, Manifest: manifest})
	}
	close(d.changed)
	d.changed = make(chan struct{})
}

func (d *memoryDevice) Assignments() ([]topics.Assignment, <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.assignments, d.changed
}

func (d *memoryDevice) Report(object topics.ObjectRef, source string, edit func(topics.ReportBody) topics.ReportBody) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := topics.Report{Object: object, Source: source}
	r.ReportBody = edit(d.reports[r.Key()].ReportBody)
	d.reports[r.Key()] = r
	return d.failure
}

func (d *memoryDevice) Patch(topics.ObjectRef, string, []string, func(topics.ReportBody) (topics.ReportBody, error)) error {
	return errors.ErrUnsupported // patch_test.go has a real uplink
}

func (d *memoryDevice) ReportOf(topics.ObjectRef, string) (topics.ReportBody, bool, error) {
	return topics.ReportBody{}, false, errors.ErrUnsupported
}

func (d *memoryDevice) Withdraw(object topics.ObjectRef, source string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.reports, object.String()+"/"+source)
	return nil
}

func (d *memoryDevice) note(words ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, strings.TrimSpace(fmt.Sprintln(words...)))
}

func (d *memoryDevice) Fetched(source string, objects ...topics.Assignment) <-chan struct{} {
	for _, a := range objects {
		d.note(source, "fetched", a.Object.Name)
	}
	stored := make(chan struct{})
	time.AfterFunc(d.writeTime, func() { close(stored) })
	return stored
}

func (d *memoryDevice) Loaded() bool { return !d.unread.Load() }

func (d *memoryDevice) FetchedPredecessor(topics.ObjectRef, string) bool { return false }

func (d *memoryDevice) Waiting(source string, object topics.ObjectRef) func() {
	d.note(source, "waits", object.Name)
	return func() { d.note(source, "is done") }
}

func (d *memoryDevice) Announce(name string, quantity int64, health string) error {
	d.resources[name] = fmt.Sprint(quantity, " ", health)
	return nil
}

func (d *memoryDevice) Retract(name string) error {
	delete(d.resources, name)
	return nil
}

func (d *memoryDevice) Status() (s uplink.Status) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.reports {
		s.Reports = append(s.Reports, uplink.ReportStatus{Object: r.Object, Source: r.Source})
	}
	return s
}

func (d *memoryDevice) EachReported(visit func(topics.ObjectRef)) {
	for _, r := range d.Status().Reports {
		visit(r.Object)
	}
}

// wantReports expects exactly these reports, each as "key body".
func (d *memoryDevice) wantReports(t *testing.T, want ...string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	var got []string
	for _, key := range slices.Sorted(maps.Keys(d.reports)) {
		body, err := marshal(d.reports[key].ReportBody)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, key+" "+string(body))
	}
	if !slices.Equal(got, want) {
		t.Errorf("reports:\n got %s\nwant %s", got, want)
	}
}

// call sends "METHOD path" as curl -d does, with headers given as name, value.
func (d *memoryDevice) call(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	reply := httptest.NewRecorder()
	Handler(d, Options{}).ServeHTTP(reply, request)
	return reply
}

// expect checks a reply's code, and that its body, or its error, starts with text.
func expect(t *testing.T, reply *httptest.ResponseRecorder, code int, text string) {
	t.Helper()
	got := reply.Body.String()
	if reply.Code >= http.StatusBadRequest {
		var refusal struct{ Error string }
		if err := json.Unmarshal(reply.Body.Bytes(), &refusal); err != nil {
			t.Errorf("the refusal %q is not JSON", got)
		}
		got = refusal.Error
	}
	if reply.Code != code || !strings.HasPrefix(got, text) {
		t.Errorf("got %d %.300s\nwant %d %s", reply.Code, got, code, text)
	}
}
