package uplink

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

func measuring(value float64) topics.ReportBody {
	return topics.ReportBody{Metrics: map[string]float64{"m": value}}
}

// buffered takes a sample while offline, and returns it as the buffer has it.
func (r *rig) buffered(scrapes ...topics.Scrape) (newest topics.Sample) {
	r.t.Helper()
	r.must(r.Sample(topics.Sample{Programs: topics.Programs{Scrapes: scrapes}}))
	for record := range r.buffer.PendingIn([]topics.Range{{RunID: r.runID, First: r.seq, Last: r.seq}}) {
		r.must(json.Unmarshal(record.Payload, &newest))
	}
	r.pass(0)
	return newest
}

func valuesIn(s topics.Sample) (text string) {
	for _, v := range s.Reports {
		text += fmt.Sprint(v.Metrics, v.Counters, v.Peaks)
	}
	return text
}

func TestASampleShowsWhatItsNeighboursWouldHide(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		values []float64 // a second apart
		want   string
	}{
		{[]float64{5}, "map[m:5] map[] []"},
		{nil, "map[m:5] map[] []"},
		{[]float64{6, 7, 8}, "map[m:8] map[] []"},
		{[]float64{9, 97, 1, 8}, "map[m:8] map[] [{m 97 3000} {m 1 2000}]"},
	} {
		r.pass(time.Second)
		for _, value := range c.values {
			r.put(service, "a", measuring(value))
			r.pass(time.Second)
		}
		equal(t, fmt.Sprint("after ", c.values), valuesIn(r.buffered()), c.want)
	}

	r.put(service, "a", measuring(50)) // in the millisecond of the last sample
	r.put(service, "a", measuring(2))
	r.must(r.Withdraw(service, "a"))
	r.pass(time.Second)
	equal(t, "a withdrawn report", valuesIn(r.buffered()), "map[] map[] [{m 50 999} {m 2 998}]")

	brief := topics.ReportBody{Metrics: map[string]float64{"m": 3}, Counters: map[string]float64{"n": 4}, TTLSeconds: new(1.0)}
	r.pass(time.Second)
	r.put(service, "a", brief)
	r.pass(2 * time.Second)
	equal(t, "a report that no sample saw", valuesIn(r.buffered()), "map[] map[n:4] [{m 3 2000}]")
	equal(t, "once it has expired", valuesIn(r.buffered()), "")
	r.put(service, "a", measuring(1))
	r.buffered()
	r.pass(ReportLifetime)
	equal(t, "after its lifetime", valuesIn(r.buffered()), "")
}

func TestACrashLowersNoTotalThatASampleHas(t *testing.T) {
	r := newRig(t, twoSeconds)
	for _, n := range []int{100, 500, 20} {
		r.put(service, "a", counting(n))
		r.sampleOffline(1)
	}
	r.restart()
	equal(t, "after the crash", valuesIn(r.buffered()), "map[] map[n:520] []")
	r.put(service, "a", counting(25))
	equal(t, "as the program counts on", valuesIn(r.buffered()), "map[] map[n:525] []")

	r.connect()
	equal(t, "totals go live before the disk allows it", r.sample().Partial, true)
	r.beat()
	r.put(service, "a", counting(900))
	equal(t, "online", valuesIn(r.sample()), "map[] map[n:1400] []")
	r.restart()
	equal(t, "stored totals, which history has passed", valuesIn(r.buffered()), "")
}

// scrapeOf has about this many bytes, which gzip cannot make less than half.
func (r *rig) scrapeOf(job string, bytes int) topics.Scrape {
	m := topics.ScrapedMetric{Labels: []string{"id"}}
	for range bytes / 100 {
		var id strings.Builder
		for range 6 {
			fmt.Fprintf(&id, "%015x", r.options.Rand.Uint64()>>4)
		}
		m.Series = append(m.Series, []string{id.String(), "12"})
	}
	return topics.Scrape{Job: job, Up: new(true), Metrics: map[string]topics.ScrapedMetric{"m": m}}
}

// scrape returns the heartbeat of a sample with one target.
func (r *rig) scrape(bytes int) topics.Sample {
	r.t.Helper()
	r.must(r.Sample(topics.Sample{Programs: topics.Programs{Scrapes: []topics.Scrape{r.scrapeOf("j", bytes)}}}))
	r.pass(0)
	return taken[topics.Sample](r, topics.KindSample)[0]
}

func TestWhatTakesTheMostRoomLosesIt(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxMessageBytes = 8 << 10 })
	r.put(service, "modest", measuring(1))
	for range 2 {
		s := r.buffered(r.scrapeOf("huge", 6000), r.scrapeOf("small", 3000))
		equal(t, "scrapes and reports", fmt.Sprint(s.Scrapes[0].Reason, s.Scrapes[0].Len(), s.Scrapes[1].Len(), " ", valuesIn(s)), "TooLarge0 30 map[m:1] map[] []")
	}
	equal(t, "warnings", r.logged("no room for a scrape"), 1)

	for _, source := range []string{"a", "b", "c"} {
		greedy := topics.ReportBody{Metrics: map[string]float64{}}
		for i := range 40 {
			greedy.Metrics[fmt.Sprint(strings.Repeat("x", 90), i)] = 1
		}
		r.put(service, source, greedy)
	}
	s, kept := r.buffered(r.scrapeOf("small", 1000)), 0
	for _, v := range s.Reports {
		kept += v.Len()
	}
	equal(t, "beside greedy reports", fmt.Sprint(s.Scrapes[0].Len(), " ", s.Reports[0].Source), "10 modest")
	equal(t, "values kept and counted", kept+int(s.ReportValuesOmitted), 121)
	equal(t, "some are kept, and some are not", kept > 40 && s.ReportValuesOmitted > 0, true)
}

func TestAHeartbeatLeavesToABatchWhatTheLinkMayNotCarry(t *testing.T) {
	for name, metered := range map[string]bool{"narrow": false, "metered": true} {
		r := newRig(t, twoSeconds, func(o *Options) {
			if metered {
				o.DailyBytes, o.LinkBytes = 1<<30, func() int64 { return 0 }
			}
		})
		r.put(service, "a", measuring(1))
		first := r.connect().sample()
		r.pass(500 * time.Millisecond)
		r.ack(first.Stamp)
		r.pass(time.Minute)
		writes := r.disk.Writes()
		for range 5 {
			heartbeat := r.scrape(map[bool]int{false: 100_000, true: 1000}[metered])
			equal(t, name+": the heartbeat", fmt.Sprint(heartbeat.Partial, len(heartbeat.Scrapes), " ", valuesIn(heartbeat)), "true 0 map[m:1] map[] []")
			r.holdPubacks = true
			r.pass(500 * time.Millisecond)
			tell(r, topics.KindAck, topics.Ack{Time: r.Now(), Partial: ranges(heartbeat.Stamp)})
			r.pass(time.Second)
			r.holdPubacks = false
			stamps, size := r.batch()
			equal(t, name+": the batch has it whole", len(stamps) == 1 && stamps[0].Seq == heartbeat.Seq && size > 1000, true)
			r.ack(stamps...)
			r.pass(time.Minute)
		}
		equal(t, name+": pending", r.Status().Buffer.Pending, 0)
		equal(t, name+": writes", r.disk.Writes()-writes, 0)
		equal(t, name+": warnings", r.logged(`"warn"`), 0)
	}
}

func TestAPacketLimitCostsSingleHeartbeats(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"drops":    func(*rig) {},
		"hangs up": func(r *rig) { r.Disconnected(errors.New("reset")); r.connect() },
	} {
		r, heard := newRig(t), ""
		r.connect().beat()
		for range 10 {
			if heartbeat := r.scrape(3000); heartbeat.Partial {
				tell(r, topics.KindAck, topics.Ack{Time: r.Now(), Partial: ranges(heartbeat.Stamp)})
				heard += "+"
			} else {
				lose(r)
				heard += "-"
			}
			r.pass(r.options.Interval)
		}
		equal(t, "heartbeats through a broker that "+name, heard, "-+-+++++++")
	}
}

func TestARecordThatWouldHoldUpTheHeartbeatsWaits(t *testing.T) {
	r := newRig(t)
	r.buffered(r.scrapeOf("j", 6000))
	r.buffered(r.scrapeOf("j", 100_000))
	small := r.buffered()
	r.holdPubacks = true
	r.connect().beat()
	first, _ := r.batch()
	r.take(topics.KindBacklog)
	r.pass(8 * time.Second) // for about 3 KB
	r.holdPubacks = false
	r.confirm()
	r.ack(first...)
	rest, size := r.batch()
	equal(t, "its hardware goes alone", len(rest) == 1 && size < 1000, true)
	tell(r, topics.KindAck, topics.Ack{Time: r.Now(), Partial: ranges(rest...)})
	next, _ := r.batch()
	equal(t, "the next batch passes it by", len(next) == 1 && next[0].Seq == small.Seq, true)
	equal(t, "the condition says why", strings.Contains(r.HistoryRefusal(), "would hold up the heartbeats"), true)
}

func TestLargeSamplesDoNotWaitOutALongCommitInterval(t *testing.T) {
	r := newRig(t, func(o *Options) { o.CommitInterval = time.Hour })
	r.pass(0)
	for range 3 {
		r.appendToBuffer(store.Record{RunID: r.runID, Seq: r.seq + 1, Payload: make([]byte, maxUnsavedBytes*2/5)}) // no sample is this large
		equal(t, "records on the disk", r.afterCrash().Counts().Pending, 0)
		r.pass(time.Second)
	}
	equal(t, "records on the disk", r.afterCrash().Counts().Pending, 3)
}

func TestReportValuesOverThePacketLimitAreCutAndCounted(t *testing.T) {
	r, large := newRig(t), topics.ReportBody{Metrics: map[string]float64{}}
	for _, row := range r.scrapeOf("j", 20_000).Metrics["m"].Series {
		large.Metrics[row[0]] = 1
	}
	r.put(service, "large", large)
	r.put(service, "modest", measuring(1))
	r.buffered()
	r.noteLoss(&r.link.dropLimit, 4000)
	r.noteLoss(&r.link.dropLimit, 4000)
	r.connect().beat()
	payload := r.take(topics.KindBacklog)[0]
	lines, err := topics.UnpackBacklog(payload, topics.MaxUnpackedBytes)
	r.must(err)
	for line := range lines {
		s, _, err := topics.ParseRecord(line)
		r.must(err)
		equal(t, "it fits, and is final", len(payload) < 4000 && !s.Partial, true)
		equal(t, "the modest report", s.Reports[0].Metrics["m"], 1)
		equal(t, "values kept and counted", s.Reports[1].Len()+int(s.ReportValuesOmitted), 200)
		r.ack(s.Stamp)
	}
	equal(t, "pending", r.Status().Buffer.Pending, 0)
}
