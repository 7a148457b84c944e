package remotewrite

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/history"
	"github.com/outvane/outvane/bridge/internal/series"
	"github.com/outvane/outvane/topics"
)

// maxRefusals bounds the search among the records of one device. Each device has
// its own allowance, so that none can use up another's.
const maxRefusals = 200

var probeMetric = series.Metric{Name: "outvane_bridge_write_probe"}

var (
	fromTheFuture = history.Verdict{Fate: history.Retry, Reason: "dated after the bridge's clock"}
	sameInstant   = history.Verdict{Fate: history.Rejected, Reason: "another sample of this device has the same millisecond"}
	notSearched   = history.Verdict{Fate: history.Retry, Reason: "the history store refused many records of this batch; the rest wait their turn"}
)

// A delivery is one call of Store. A receiver refuses a whole request for one bad
// point and does not say which, so a delivery halves what was refused until it knows.
type delivery struct {
	fleet   string
	post    func(body []byte) answer
	refused func(device string, a answer) // told of each record that is refused alone

	outage   *answer // once set, nothing more is sent
	stored   bool    // the receiver took a record
	probed   bool
	refusals map[string]int
}

type item struct {
	history.Record
	millis  int64
	outcome outcome
	verdict history.Verdict
}

func (d *delivery) run(records []history.Record, now time.Time) []history.Verdict {
	type instant struct {
		device string
		millis int64
	}
	items := make([]*item, len(records))
	samples := make(map[instant]*item, len(records))
	var queue []*item
	for i, record := range records {
		stamp := record.Stamp()
		items[i] = &item{Record: record, millis: stamp.Time.UnixMilli()}
		at := instant{record.Device, items[i].millis}
		switch twin := samples[at]; {
		case stamp.Time.After(now.Add(topics.MaxClockSkew)):
			// It would move the receiver's idea of now, and so make other devices' records late.
			items[i].verdict = fromTheFuture
		case record.Sample == nil:
			queue = append(queue, items[i])
		case twin == nil:
			samples[at] = items[i]
			queue = append(queue, items[i])
		case twin.Sample.RunID == stamp.RunID && twin.Sample.Seq == stamp.Seq:
			items[i] = twin
		default: // Prometheus would keep one of the two, and say that it took both
			items[i].verdict = sameInstant
		}
	}
	slices.SortStableFunc(queue, func(a, b *item) int {
		return cmp.Or(strings.Compare(a.Device, b.Device), cmp.Compare(a.millis, b.millis))
	})

	d.refusals = map[string]int{}
	d.send(queue)

	verdicts := make([]history.Verdict, len(items))
	for i, it := range items {
		verdicts[i] = it.verdict
	}
	return verdicts
}

// send gives each item a verdict. The items are sorted by device, then by time.
func (d *delivery) send(items []*item) {
	for len(items) > 0 {
		switch {
		case d.outage != nil:
			settle(items, *d.outage)
			return
		case d.refusals[items[0].Device] >= maxRefusals:
			items[0].verdict = notSearched
			items = items[1:]
		default:
			req, n := newRequest(), 0
			for ; n < len(items) && !req.full(); n++ {
				for point := range series.Points(d.fleet, items[n].Record) {
					req.add(point)
				}
			}
			d.conclude(items[:n], d.ask(req))
			items = items[n:]
		}
	}
}

// ask posts a request, and tells a refusal of its records from a refusal of everything.
func (d *delivery) ask(req *request) answer {
	a := d.post(req.encode())
	if a.outcome != taken && a.outcome != unavailable && a.outcome != outOfOrder && !d.probed {
		d.probed = true
		if probe := d.probe(); probe.outcome != taken && probe.outcome != outOfOrder {
			a = probe.ofEverything()
		}
	}
	if a.outcome == unavailable {
		d.outage = &a
	}
	return a
}

// probe writes a point that no working receiver refuses. A wrong URL can answer
// 400 to anything, and that must not cost the fleet its history.
func (d *delivery) probe() answer {
	req := newRequest()
	req.add(series.Point{Metric: &probeMetric, Labels: []series.Label{{Name: "fleet", Value: d.fleet}}, Value: 1, Time: time.Now()})
	return d.post(req.encode())
}

// conclude acts on the answer to a request that held exactly these items.
func (d *delivery) conclude(items []*item, a answer) {
	if a.outcome == taken || a.outcome == unavailable {
		d.stored = d.stored || a.outcome == taken
		settle(items, a)
		return
	}
	if cut := deviceBoundary(items); cut > 0 {
		d.send(items[:cut])
		d.send(items[cut:])
		return
	}

	first := items[0]
	d.refusals[first.Device]++
	older, newer := items[:len(items)/2], items[len(items)/2:]
	switch {
	case len(items) == 1 && len(first.Reports) > 0:
		// Reports are not history, and may have changed since this sample was first stored.
		d.refused(first.Device, a)
		first.Reports = nil
		d.send(items)
	case len(items) == 1:
		d.refused(first.Device, a)
		settle(items, a)
	case a.outcome.aboutAge():
		// The newer half first, since one late record settles all that are older.
		d.send(newer)
		if !newer[0].outcome.aboutAge() {
			d.send(older)
			return
		}
		for _, it := range older {
			it.outcome, it.verdict = newer[0].outcome, newer[0].verdict
		}
	default:
		d.send(older)
		d.send(newer)
	}
}

func settle(items []*item, a answer) {
	for _, it := range items {
		it.outcome, it.verdict = a.outcome, a.verdict()
	}
}

// deviceBoundary returns the index that halves the devices, or 0 if there is only one.
func deviceBoundary(items []*item) int {
	var starts []int
	for i, it := range items {
		if i == 0 || it.Device != items[i-1].Device {
			starts = append(starts, i)
		}
	}
	return starts[len(starts)/2]
}
