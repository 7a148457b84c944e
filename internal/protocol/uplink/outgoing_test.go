package uplink

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func padded(size int) topics.ReportBody {
	return topics.ReportBody{Status: fmt.Appendf(nil, `{"a":%q}`, strings.Repeat("x", size))}
}

// heldByBridge returns the digests of the reports sent so far, as a bridge that got them all lists them.
func (r *rig) heldByBridge() map[string]topics.Digest {
	r.pass(time.Minute)
	held := map[string]topics.Digest{}
	for _, payload := range r.take(topics.KindReport) {
		var report topics.Report
		r.must(json.Unmarshal(payload, &report))
		held[report.Key()] = topics.DigestOf(payload)
	}
	return held
}

func (r *rig) namesSent() (names string) {
	for _, report := range r.reportsSent() {
		switch {
		case report.Evicted:
			names += "-" + report.Object.Name
		case report.Receipt == nil:
			names += "+" + report.Object.Name
		}
	}
	return names
}

func TestOnlyTheReportsThatDifferAreSentAgain(t *testing.T) {
	r := newRig(t).connect()
	for _, name := range []string{"a", "b", "c"} {
		r.must(r.report(name, counting(1)))
	}
	held := r.heldByBridge()
	seq := r.sample().Seq
	r.must(r.report("d", counting(1))) // it crosses the question
	r.reportsSent()

	delete(held, reportKey(job("a"), topics.DefaultSource))
	held[reportKey(job("b"), topics.DefaultSource)]++
	held[reportKey(job("gone"), topics.DefaultSource)], held["nonsense"] = 1, 1
	tell(r, topics.KindResync, topics.Resync{Reports: true, Seq: seq, Held: held, Parts: true})
	equal(t, "sent", r.namesSent(), "+a+b-gone")
}

func TestARestartSendsLittleOfWhatTheBridgeHas(t *testing.T) {
	r := newRig(t).connect()
	for i := range 100 {
		r.must(r.report(strconv.Itoa(i), padded(1000)))
	}
	held, whole := r.heldByBridge(), r.sample().Digests
	r.restart()
	r.holdPubacks = true
	s := r.connect().sample()
	equal(t, "still sending", s.Digests.Sending, true)
	tell(r, topics.KindResync, topics.Resync{Reports: true, Seq: s.Seq, Held: held, Parts: true})
	r.holdPubacks = false
	r.pass(time.Minute)
	if n := strings.Count(r.namesSent(), "+"); n > 5 {
		t.Errorf("%d reports were sent again", n)
	}
	equal(t, "digests", r.sample().Digests, whole)
}

func TestOnlyABridgeThatSaysSoGetsParts(t *testing.T) {
	for _, parts := range []bool{false, true} {
		r := newRig(t).connect()
		r.must(r.report("a", padded(20_000)))
		equal(t, "messages before the bridge has spoken", len(r.reportsSent()), 0)
		tell(r, topics.KindResync, topics.Resync{Parts: parts})
		equal(t, "in parts", r.reportsSent()[0].Part != nil, parts)
	}
}

// hangUpOver plays, for a while, a broker that hangs up on a larger payload. It returns the last reports that it carried.
func (r *rig) hangUpOver(limit int, span time.Duration) (hangUps int, carried map[string]topics.Report) {
	carried, r.holdPubacks = map[string]topics.Report{}, true
	for range span / time.Second {
		r.pass(time.Second)
		var sent []mqtt.Message
		sent, r.unconfirmed, r.out = r.unconfirmed, nil, nil
		for _, m := range sent {
			if len(m.Payload) > limit {
				hangUps++
				r.Disconnected(errors.New("EOF"))
				r.connect()
				break
			}
			var report topics.Report
			r.must(json.Unmarshal(m.Payload, &report))
			carried[report.Object.Name] = report
			m.OnPuback()
		}
	}
	return hangUps, carried
}

func TestAReportThatCannotBeSplitIsSetAsideAndNamed(t *testing.T) {
	r := newRig(t, func(o *Options) { o.BrokerDelivery = true }).connect()
	r.options.BrokerDelivery = false // the rig collects the PUBACKs
	large := padded(20_000)
	large.Counters = counting(7).Counters
	r.must(r.report("large", large))
	r.must(r.report("small", counting(1)))
	hangUps, carried := r.hangUpOver(4096, 5*time.Minute)
	equal(t, "hang-ups", hangUps, 2)
	equal(t, "the small one", carried["small"].Counters["n"], 1)
	equal(t, "what stands in has expired", *carried["large"].TTLSeconds, 0)
	equal(t, "its total", carried["large"].Counters["n"], 7)
	limit := r.Status().Link.PacketLimit
	equal(t, "named", strings.HasPrefix(r.OversizedReports(), fmt.Sprintf("job.batch/a/large/default is not sent, since the broker hangs up on a message of %d bytes", limit.RefusedBytes)), true)

	if hangUps, _ = r.hangUpOver(4096, 3*time.Hour); hangUps > 6 {
		t.Errorf("%d hang-ups in three hours", hangUps)
	}
	_, carried = r.hangUpOver(1<<20, time.Hour+time.Minute)
	equal(t, "once the limit is raised", len(carried["large"].Status) > 20_000, true)
	equal(t, "set aside", r.OversizedReports(), "")
	equal(t, "the limit", r.Status().Link.PacketLimit, nil)
}

func TestAnAssignmentInPartsThatIsTooLargeIsRefusedAtOnce(t *testing.T) {
	r := newRig(t).connect()
	part := topics.Part{Kind: topics.KindAssignment, Digest: 7, Size: topics.MaxMessageBytes + 1, Text: "{"}
	tell(r, topics.KindAssignment, topics.Assignment{Part: &part})
	equal(t, "the receipt's offset", r.reportsSent()[0].Receipt.Offset, part.Size)
	tell(r, topics.KindResync, topics.Resync{Assigned: true, Parts: true})
	equal(t, "refused", fmt.Sprint(taken[topics.Assigned](r, topics.KindAssigned)[0].Refused), "[7]")
}
