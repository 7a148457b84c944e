package fleet

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// joinWithParts is join for an agent that takes parts.
func (r *rig) joinWithParts() *rig {
	r.say(topics.KindPresence, r.presence(topics.Connected, "one"))
	r.digests.State = r.say(topics.KindState, encode(topics.State{HeartbeatSeconds: 10, Parts: true}))
	r.sample()
	return r
}

func (r *rig) assignLarge(name string, size int) {
	m, err := r.NewManifest(job(name), "uid", fmt.Appendf(nil, `{"a":%q}`, strings.Repeat("x", size)))
	if err != nil {
		r.t.Fatal(err)
	}
	r.Assign(r.device, m)
}

// parts returns the parts that went to the device, and the digest of the last message. It forgets all that was sent.
func (r *rig) parts() (parts []topics.Part, last topics.Digest) {
	for _, m := range r.out {
		var a topics.Assignment
		if json.Unmarshal(m.Payload, &a) == nil && a.Part != nil {
			parts, last = append(parts, *a.Part), topics.DigestOf(m.Payload)
		}
	}
	r.out = nil
	return parts, last
}

func TestPartsWaitForReceiptsAndGoOnWhereTheDeviceIs(t *testing.T) {
	r := newRig(t).joinWithParts()
	r.StartAssigning()
	r.assignLarge("a", 200_000)
	r.beat(20 * time.Second)
	parts, last := r.parts()
	equal(t, "parts before a receipt", len(parts), 2)

	r.say(topics.KindReport, encode(topics.Report{Receipt: &topics.Receipt{Digest: last, Offset: 150_000}}))
	r.pass(TickPeriod)
	parts, _ = r.parts()
	equal(t, "after an earlier bridge's parts", parts[0].Offset, 150_000)

	r.joinWithParts().pass(TickPeriod)
	parts, _ = r.parts()
	equal(t, "after a break", parts[0].Offset, 150_000)
}

func TestAnObjectThatIsWithdrawnMeanwhileIsNotFinished(t *testing.T) {
	r := newRig(t).joinWithParts()
	r.StartAssigning()
	r.assignLarge("a", 200_000)
	r.pass(time.Minute)
	r.Unassign(r.device, job("a"))
	r.out = nil
	r.joinWithParts().beat(time.Minute)
	parts, _ := r.parts()
	equal(t, "parts", len(parts), 0)
}

func TestAnObjectThatCanNeitherPassNorBeSplitIsSetAside(t *testing.T) {
	r := newRig(t).join()
	r.StartAssigning()
	r.assignLarge("large", 20_000)
	r.assign("small")
	hangUps := 0
	for range 5 * time.Minute / TickPeriod {
		if slices.ContainsFunc(r.probes, func(m mqtt.Message) bool { return len(m.Payload) > 4096 }) {
			hangUps, r.probes = hangUps+1, nil
			r.Disconnected(nil)
			r.Connected(r)
		}
		r.now = r.now.Add(TickPeriod)
		for ; len(r.probes) > 0; r.probes = r.probes[1:] {
			r.Received(r.probes[0])
		}
		r.Tick()
		r.sample()
	}
	equal(t, "hang-ups", hangUps, 2)
	sent := r.sent()
	equal(t, "the small one is sent", strings.Contains(sent, "+small"), true)
	equal(t, "the large one is sent", strings.Contains(sent, "+large"), false)
	objects, _ := r.SetAside(r.device)
	equal(t, "set aside", fmt.Sprint(objects), "[job.batch/a/large]")
	equal(t, "warnings", strings.Count(r.log.String(), "job.batch/a/large takes"), 1)
}

func TestAReportInPartsCountsOnlyWhenWhole(t *testing.T) {
	r := newRig(t).joinWithParts()
	whole := report("a", topics.ReportBody{})
	say := func(kind topics.Kind, from, to int) {
		r.say(topics.KindReport, encode(topics.Report{Part: &topics.Part{
			Kind: kind, Digest: topics.DigestOf(whole), Size: int64(len(whole)), Offset: int64(from), Text: string(whole[from:to]),
		}}))
	}
	say(topics.KindSample, 0, len(whole))
	equal(t, "another kind is refused", r.refused(metrics.Malformed), true)
	say(topics.KindReport, 0, 10)
	say(topics.KindReport, 20, len(whole))
	equal(t, "reports with a gap", len(r.holding("a").Reports), 0)
	say(topics.KindReport, 5, len(whole))
	equal(t, "reports", len(r.holding("a").Reports), 1)
}
