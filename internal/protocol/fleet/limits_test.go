package fleet

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

func status(size int) topics.ReportBody {
	return topics.ReportBody{Status: fmt.Appendf(nil, `{"a":%q}`, strings.Repeat("x", size))}
}

func nested(depth int) topics.ReportBody {
	return topics.ReportBody{Status: []byte(strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth))}
}

func TestARefusedReportIsNotAskedForAgain(t *testing.T) {
	for name, c := range map[string]struct {
		payload []byte
		reason  metrics.Refusal
		shown   bool // as refused, on its object
	}{
		"not JSON":       {[]byte("{"), metrics.Malformed, false},
		"a bad body":     {report("a", topics.ReportBody{ObservedGeneration: -1}), metrics.Malformed, true},
		"a large report": {report("a", status(70<<10)), metrics.TooLarge, true},
		"a deep report":  {report("a", nested(33)), metrics.TooLarge, true},
		"a huge message": {report("a", status(256<<10)), metrics.TooLarge, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).join()
			r.say(topics.KindReport, report("a", status(1)))
			r.digests.Reports = topics.DigestOf(c.payload)
			r.say(topics.KindReport, encode(topics.Report{Index: &topics.Index{Keys: []string{"job.batch/a/a/default"}, Digest: r.digests.Reports}}))
			r.say(topics.KindReport, c.payload)
			r.beat(time.Minute)
			equal(t, "resyncs", r.take(topics.KindResync), 0)
			equal(t, "logged", r.refused(c.reason), true)
			reports := r.holding("a").Reports
			equal(t, "shown", len(reports) == 1, c.shown)
			if c.shown && (reports[0].Refused == "" || reports[0].Status != nil) {
				t.Errorf("got %+v", reports[0])
			}
		})
	}
}

func TestARefusedStateIsNotAskedForAgain(t *testing.T) {
	for _, payload := range [][]byte{[]byte(`{"heartbeatSeconds":0}`), bytes.Repeat([]byte(" "), topics.MaxMessageBytes+1)} {
		r := newRig(t).join()
		r.digests.State = r.say(topics.KindState, payload)
		r.beat(time.Minute)
		equal(t, "resyncs", r.take(topics.KindResync), 0)
		equal(t, "the last good heartbeat", r.view().State.HeartbeatSeconds, 10)
	}
}

func TestAWholeResendAtTheLimitsIsTaken(t *testing.T) {
	r := newRig(t).join()
	for i := range topics.MaxReports - 1 {
		r.digests.Reports ^= r.say(topics.KindReport, report(strconv.Itoa(i), status(topics.MaxReportBytes-20)))
	}
	r.digests.Reports ^= r.say(topics.KindReport, report("deep", nested(topics.MaxReportDepth)))
	equal(t, "log", r.log.String(), "")

	r.digests.Reports ^= r.say(topics.KindReport, report("extra", status(1)))
	r.beat(time.Minute)
	equal(t, "logged", r.refused(metrics.TooManyReports), true)
	equal(t, "reports past the limit", len(r.holding("extra").Reports), 0)
	equal(t, "resyncs", r.take(topics.KindResync), 0)
}

func TestTheCapOnDevices(t *testing.T) {
	r := newRig(t, func(l *Limits) { l.Devices = 1 }).join()
	r.device = "other"
	equal(t, "name", r.join().view().Name, "")
	equal(t, "logged", r.refused(metrics.TooManyDevices), true)
	r.Forget("edge")
	equal(t, "liveness once there is room", r.join().view().Liveness, Online)
}

func TestAFloodIsCutAndHurtsNobodyElse(t *testing.T) {
	r := newRig(t, func(l *Limits) { l.MessagesPerSec, l.Reports = 10, 1 }).join()
	flood := func() (acks int) {
		for range 100 {
			r.sample()
		}
		return r.take(topics.KindAck)
	}
	flood()
	r.pass(time.Second)
	equal(t, "acks a second", flood(), 10)
	equal(t, "logged", r.refused(metrics.TooFast), true)
	r.device = "other"
	equal(t, "acks for another", r.join().take(topics.KindAck), 1)
}

func TestAManifestOverTheMessageLimitIsRefused(t *testing.T) {
	_, err := newRig(t).NewManifest(job("a"), "uid", status(topics.MaxMessageBytes).Status)
	if err == nil || !strings.Contains(err.Error(), "--max-message-bytes") {
		t.Errorf("got %v", err)
	}
}

// FuzzReceived gives the fleet lines of "kind payload" from one device, which must not touch another.
func FuzzReceived(f *testing.F) {
	f.Add(`presence {"online":true,"connectionId":"c","runId":"r"}
state {"heartbeatSeconds":0.05,"conditions":[{"type":"Ready","reason":"Yes"}]}
sample {"runId":"r","seq":1,"time":"2030-01-01T00:00:00Z","digests":{"reports":"ff"}}
event {"runId":"r","seq":2,"event":"Rebooted"}
presence {"reason":"Stopped","connectionId":"c","runId":"r"}`)
	f.Add(`report {"object":"job.batch/a/a","source":"s","uid":"uid","ttlSeconds":1,"status":{"a":[1]}}
report {"index":{"keys":["job.batch/a/a/s"],"digest":"0"}}
report {"object":"job.batch/a/a","source":"s","withdrawn":true}`)
	f.Add("sample null\nack {}\n# {}\nbacklog x\nstate ")
	f.Fuzz(func(t *testing.T, lines string) {
		r := newRig(t, func(l *Limits) { l.Reports = 2 }).join()
		r.device = "fuzzed"
		r.assign("a")
		r.StartAssigning()
		for line := range strings.Lines(lines) {
			kind, payload, _ := strings.Cut(line, " ")
			r.say(topics.Kind(kind), []byte(payload))
		}
		r.pass(2 * time.Second)
		for record := range r.Newest() {
			equal(t, "a sample's fault", record.Sample.Validate(), nil)
		}
		if reports := r.holding("a").Reports; len(reports) > 2 {
			t.Errorf("%d reports", len(reports))
		}
		r.device = "edge"
		equal(t, "the other's liveness", r.view().Liveness, Online)
		equal(t, "the other's sample", r.view().Sample.Seq, 1)
	})
}
