package uplink

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func (r *rig) reportsSent() []topics.Report {
	r.pass(flushGap)
	return taken[topics.Report](r, topics.KindReport)
}

func TestFastProgramsArePaced(t *testing.T) {
	for _, c := range []struct{ objects, most int }{{1, 41}, {200, 800}} {
		r := newRig(t).connect()
		for n := range 1000 {
			r.must(r.report(strconv.Itoa(n%c.objects), counting(n)))
			r.pass(10 * time.Millisecond)
		}
		r.pass(5 * time.Second)
		sent, newest := r.reportsSent(), 0.0
		for _, report := range sent {
			newest = max(newest, report.Counters["n"])
		}
		if len(sent) > c.most || newest != 999 {
			t.Errorf("%d objects: %d messages in fifteen seconds, and the newest says %v", c.objects, len(sent), newest)
		}
	}
}

func TestAnUnchangedReportIsNotWrittenAgain(t *testing.T) {
	r := newRig(t).connect()
	both := func() {
		r.must(r.report("lasting", counting(1)))
		r.must(r.report("brief", topics.ReportBody{TTLSeconds: new(60.0)}))
	}
	both()
	r.reportsSent()
	writes := r.disk.Writes()
	r.pass(50 * time.Second)
	both()
	sent := r.reportsSent()
	equal(t, "writes", r.disk.Writes()-writes, 0)
	equal(t, "messages", len(sent), 1)
	equal(t, "ttl", *sent[0].TTLSeconds, 60)
}

func TestATTLTravelsAsTimeRemaining(t *testing.T) {
	for name, c := range map[string]struct {
		before, after time.Duration // the clock's error
		restart       func(*rig)
		want          float64
	}{
		"a restart and a jump":    {0, time.Hour, (*rig).restart, 40},
		"a reboot":                {0, 0, (*rig).reboot, 40},
		"a reboot into 1970":      {0, in1970, (*rig).reboot, 0},
		"a clock that is not set": {in1970, in1970, (*rig).reboot, 0},
	} {
		r := newRig(t)
		r.clockError = c.before
		r.must(r.report("a", topics.ReportBody{TTLSeconds: new(60.0)}))
		r.pass(20 * time.Second)
		r.clockError = c.after
		c.restart(r)
		equal(t, name, *r.connect().reportsSent()[0].TTLSeconds, c.want)
	}
}

func TestReportLimits(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxReports, o.MaxReportBytes = 2, 1000 })
	large := topics.ReportBody{Status: fmt.Appendf(nil, `{"a":%q}`, strings.Repeat("x", 2000))}
	equal(t, "too large", errors.Is(r.report("a", large), ErrTooLarge), true)

	tell(r, topics.KindAssignment, assigned("a", "uid"))
	r.must(r.report("a", counting(1)))
	r.must(r.report("b", counting(1)))
	equal(t, "too many", errors.Is(r.report("c", counting(1)), ErrTooMany), true)
	r.must(r.report("b", counting(2)))

	tell(r, topics.KindAssignment, topics.Assignment{Object: job("a"), Removed: true})
	r.must(r.report("c", counting(1)))
	equal(t, "the first left", r.Status().Reports[0].Object, job("b"))

	tell(r, topics.KindAssignment, assigned("d", "uid"))
	r.must(r.Withdraw(job("b"), topics.DefaultSource))
	r.must(r.report("d", counting(1)))
	r.must(r.Withdraw(job("d"), topics.DefaultSource))
	r.must(r.report("e", counting(1))) // a withdrawal makes room, even offline
}

func TestAPartOfTheReportsNeverPassesForAll(t *testing.T) {
	r := newRig(t).connect()
	for _, name := range []string{"a", "b", "c"} {
		r.must(r.report(name, counting(1)))
	}
	r.reportsSent()
	whole := r.sample().Digests.Reports

	r.room = 2
	tell(r, topics.KindResync, topics.Resync{Reports: true})
	part := topics.DigestOf(r.take(topics.KindReport)[1])
	r.room = 1
	if digest := r.sample().Digests.Reports; digest == part || digest == whole {
		t.Error("a resend that is held up looks finished")
	}
	r.room = 100
	tell(r, topics.KindResync, topics.Resync{Reports: true})
	equal(t, "the rest, and no new start", len(r.reportsSent()), 2)
	equal(t, "digest", r.sample().Digests.Reports, whole)
}
