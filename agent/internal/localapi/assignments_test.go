package localapi

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadAssignments(t *testing.T) {
	expect(t, newDevice().call("GET /v1/assignments", ""), 200, `{"apiVersion":"v1","kind":"List","items":[]}`)
	d := newDevice("job.batch/a/x")
	const manifest = `{"metadata":{"name":"x","generation":1}}`
	list := d.call("GET /v1/assignments", "")
	expect(t, list, 200, `{"apiVersion":"v1","kind":"List","items":[`+manifest+`]}`)
	expect(t, d.call("GET /v1/assignments/job/a/x", ""), 200, manifest)
	expect(t, d.call("GET /v1/assignments/job/a/y", ""), 404, "object: is not assigned")
	tag := list.Header().Get("ETag")
	for _, held := range []string{tag, "W/" + tag, strings.Trim(tag, `"`), `"other", ` + tag} {
		expect(t, d.call("GET /v1/assignments", "", "If-None-Match", held), 304, "")
	}
}

func TestWaitForAssignments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const object, get = "widget.example.com/a/w", "GET /v1/assignments/widget/a/w?wait=60"
		d := newDevice()
		// ask makes a request, runs meanwhile a second later, and expects the answer after the given time.
		ask := func(line, held string, after time.Duration, meanwhile func()) *httptest.ResponseRecorder {
			t.Helper()
			began := time.Now()
			defer time.AfterFunc(time.Second, meanwhile).Stop()
			reply := d.call(line, "", "If-None-Match", held)
			if took := time.Since(began); took != after {
				t.Errorf("answered after %s, want %s", took, after)
			}
			return reply
		}
		expect(t, ask(get, "", time.Minute, func() { d.assign(1, "job.batch/a/other") }), 404, "object:")

		first := ask(get, "", time.Second, func() { d.assign(1, object) })
		expect(t, first, 200, `{"metadata":{"name":"w","generation":1}}`)
		tag := first.Header().Get("ETag")
		expect(t, ask(get, tag, time.Minute, func() { d.assign(1, "job.batch/a/other", object) }), 304, "")

		second := ask(get, tag, time.Second, func() { d.assign(2, object) })
		expect(t, second, 200, `{"metadata":{"name":"w","generation":2}}`)
		expect(t, ask(get, tag, 0, func() {}), 200, second.Body.String())

		listTag := d.call("GET /v1/assignments", "").Header().Get("ETag")
		expect(t, ask("GET /v1/assignments?wait=1m", listTag, time.Second, func() { d.assign(2, "job.batch/a/new", object) }), 200, `{"apiVersion"`)
		expect(t, ask(get, second.Header().Get("ETag"), time.Second, func() { d.assign(2) }), 404, "object:")
	})
}

func TestOnlyAWaitOnTheCurrentVersionRenews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDevice("job.batch/a/x", "job.batch/a/y")
		calls := func(line, held, want string) string {
			t.Helper()
			d.calls = nil
			tag := d.call(line, "", "If-None-Match", held).Header().Get("ETag")
			if got := strings.Join(d.calls, ", "); got != want {
				t.Errorf("%s holding %q: got %q, want %q", line, held, got, want)
			}
			return tag
		}
		const one, all = "GET /v1/assignments/job/a/x?wait=1h", "GET /v1/assignments?source=b&wait=1h"
		calls(one, calls(one, "", "default fetched x"), "default fetched x, default waits x, default is done")
		calls(all, calls(all, "", "b fetched x, b fetched y"), "b fetched x, b fetched y, b waits, b is done")
		calls(one, `"older"`, "default fetched x")
		calls(one, "*", "")
		calls("GET /v1/assignments/job/a/z?wait=1h", "", "")
	})
}

func TestAnUnreadDiskIsNo404(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDevice("job.batch/a/x")
		d.unread.Store(true)
		expect(t, d.call("GET /v1/assignments/job/a/x", ""), 200, "{")
		expect(t, d.call("GET /v1/assignments", ""), 503, "assignments: unknown")
		expect(t, d.call("GET /v1/assignments/job/a/y?wait=1m", "", "If-None-Match", `"old"`), 503, "assignments: unknown")
		expect(t, d.call("PUT /v1/reports/widget/a/w", "{}"), 503, "kind:")
		time.AfterFunc(time.Second, func() {
			d.unread.Store(false)
			d.assign(1, "job.batch/a/x", "job.batch/a/y")
		})
		expect(t, d.call("GET /v1/assignments/job/a/y?wait=1m", "", "If-None-Match", `"old"`), 200, `{"metadata":{"name":"y"`)
	})
}

func TestAFetchWaitsBrieflyForItsNote(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for writeTime, want := range map[time.Duration]time.Duration{time.Millisecond: time.Millisecond, 6 * time.Second: fetchTimeout} {
			d, began := newDevice("job.batch/a/x"), time.Now()
			d.writeTime = writeTime
			expect(t, d.call("GET /v1/assignments", ""), 200, "{")
			if took := time.Since(began); took != want {
				t.Errorf("a write of %s held the answer for %s", writeTime, took)
			}
		}
	})
}

func TestRequestsPastTheLimitAreRefusedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := Handler(newDevice(), Options{})
		get := func(path string) *httptest.ResponseRecorder {
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, httptest.NewRequest("GET", path, nil))
			return reply
		}
		for range maxReaders {
			go get("/v1/assignments/job/a/x?wait=1m")
		}
		synctest.Wait()
		expect(t, get("/v1/assignments/job/a/x?wait=1m"), 503, "256 requests")
		expect(t, get("/v1/status"), 200, "{")
		time.Sleep(time.Minute)
		synctest.Wait()
		expect(t, get("/v1/assignments"), 200, "{")
	})
}
