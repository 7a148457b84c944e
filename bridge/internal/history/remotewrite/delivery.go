package remotewrite

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// Bounds on the bisection that finds refused records. Records that it does not reach count as refused too.
// The device keeps them, and finds the storable ones with trials: small batches of records that were refused.
const (
	// Each device has its own allowance, so that none can use up another's.
	maxRefusals = 200
	// maxRefusalsInARow is enough to search all the records of a trial.
	maxRefusalsInARow = 24
	// maxSuspectRefusals is for all suspects together.
	maxSuspectRefusals = 16
)

var probeMetric = series.Metric{Name: "outvane_bridge_write_probe"}

var (
	fromTheFuture = answer{outcome: unexplained, reason: "dated after the bridge's clock"}
	sameInstant   = answer{outcome: duplicate, reason: "another sample of this device has the same millisecond"}
	notSearched   = answer{outcome: unexplained, reason: "the history store refused many records of this batch"}
)

// A delivery is one call of Store. A receiver refuses a whole request for one bad
// point and does not say which, so a delivery bisects a refused request until it finds the record.
type delivery struct {
	fleet    string
	post     func(body []byte) answer
	refused  func(device string, a answer) // called for each record that is refused in a request of its own
	suspects *suspects

	outage          *answer // once set, nothing more is sent
	stored          bool    // the receiver took a record
	probed          bool
	searches        map[string]search // by device
	amongSuspects   bool
	suspectRefusals int
}

type search struct {
	refusals, inARow int
	last             answer // given to the records that the search does not reach
}

type item struct {
	history.Record
	millis int64
	answer answer
}

func (d *delivery) run(records []history.Record, now time.Time) []history.Result {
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
		switch sameTime := samples[at]; {
		case stamp.Time.After(now.Add(topics.MaxClockSkew)):
			// It would move the receiver's idea of now, and so make other devices' records late.
			items[i].answer = fromTheFuture
		case record.Sample == nil:
			queue = append(queue, items[i])
		case sameTime == nil:
			samples[at] = items[i]
			queue = append(queue, items[i])
		case sameTime.Sample.RunID == stamp.RunID && sameTime.Sample.Seq == stamp.Seq:
			items[i] = sameTime
		default: // Prometheus would keep one of the two, and say that it took both
			items[i].answer = sameInstant
		}
	}
	slices.SortStableFunc(queue, func(a, b *item) int {
		return cmp.Or(strings.Compare(a.Device, b.Device), cmp.Compare(a.millis, b.millis))
	})

	d.searches = map[string]search{}
	others, suspected := d.separate(queue)
	d.send(others)
	d.amongSuspects = true
	d.send(suspected)
	d.suspects.note(queue)

	results := make([]history.Result, len(items))
	for i, it := range items {
		results[i] = it.answer.result()
	}
	return results
}

// send gives each item an answer. The items are grouped by device, and each device's in order of time.
func (d *delivery) send(items []*item) {
	for len(items) > 0 {
		switch search := d.searches[items[0].Device]; {
		case d.outage != nil:
			setAnswers(items, *d.outage)
			return
		case search.refusals >= maxRefusals || search.inARow >= maxRefusalsInARow:
			items[0].answer = search.last
			items = items[1:]
		default:
			req, n := newRequest(), 0
			for ; n < len(items) && !req.full(); n++ {
				for point := range series.Points(d.fleet, items[n].Record) {
					req.add(point)
				}
			}
			d.handleAnswer(items[:n], d.postAndProbe(req))
			items = items[n:]
		}
	}
}

// postAndProbe posts a request, and finds out whether a refusal is about its records or applies to every write.
func (d *delivery) postAndProbe(req *request) answer {
	a := d.post(req.encode())
	if a.outcome != accepted && a.outcome != unavailable && a.outcome != overLimit && a.outcome != outOfOrder && !d.probed && !d.stored {
		d.probed = true
		// The probe is a series too, and a limit on new series says nothing about writes to existing ones.
		if probe := d.probe(); probe.outcome != accepted && probe.outcome != overLimit && probe.outcome != outOfOrder {
			a = probe.asOutage()
		}
	}
	if a.outcome == unavailable {
		d.outage = &a
	}
	return a
}

// probe writes a point that no working receiver refuses. A wrong URL can answer
// 400 to anything, and a search among the records would then be in vain.
func (d *delivery) probe() answer {
	req := newRequest()
	req.add(series.Point{Metric: &probeMetric, Labels: []series.Label{{Name: "fleet", Value: d.fleet}}, Value: 1, Time: time.Now()})
	return d.post(req.encode())
}

// handleAnswer acts on the answer to a request that held exactly these items.
func (d *delivery) handleAnswer(items []*item, a answer) {
	if a.outcome == accepted {
		d.handleAccepted(items, a)
		return
	}
	if a.outcome == unavailable {
		setAnswers(items, a)
		return
	}
	if cut := deviceBoundary(items); cut > 0 {
		d.bisectDevices(items, cut)
		return
	}

	first := items[0]
	search := d.searches[first.Device]
	search.refusals, search.inARow = search.refusals+1, search.inARow+1
	if a.outcome != duplicate { // a duplicate concerns one record, and must never reject those that were not searched
		search.last = a
	} else if search.last.reason == "" {
		search.last = notSearched
	}
	d.searches[first.Device] = search

	older, newer := items[:len(items)/2], items[len(items)/2:]
	switch {
	case len(items) == 1 && len(first.Reports) > 0:
		// Reports are not history, and may have changed since this sample was first stored.
		d.refused(first.Device, a)
		first.Reports = nil
		d.send(items)
	case len(items) == 1:
		d.refused(first.Device, a)
		setAnswers(items, a)
	case a.outcome == tooLarge || a.outcome == duplicate:
		d.send(older)
		d.send(newer)
	default:
		// The newer half goes first, so that it does not wait behind the search. If its oldest record is too old, so is the older half.
		if d.send(newer); newer[0].answer.outcome.aboutAge() {
			setAnswers(older, newer[0].answer)
		} else {
			d.send(older)
		}
	}
}

func (d *delivery) handleAccepted(items []*item, a answer) {
	for _, it := range items {
		if refusal, refused := a.retention.refusal(it.Stamp().Time); refused {
			it.answer = refusal
			d.refused(it.Device, it.answer)
			continue
		}
		it.answer, d.stored = answer{outcome: accepted}, true
		if search, found := d.searches[it.Device]; found {
			search.inARow = 0
			d.searches[it.Device] = search
		}
	}
}

func (d *delivery) bisectDevices(items []*item, cut int) {
	if d.amongSuspects {
		d.suspectRefusals++
	}
	if d.suspectRefusals <= maxSuspectRefusals {
		d.send(items[:cut])
		d.send(items[cut:])
		return
	}
	for _, it := range items {
		it.answer, _ = d.suspects.last(it.Device)
	}
}

// separate splits off the suspects' items, and rotates them to start at a random device, so that each suspect gets its turn.
func (d *delivery) separate(items []*item) (others, suspected []*item) {
	for _, it := range items {
		if _, found := d.suspects.last(it.Device); found {
			suspected = append(suspected, it)
		} else {
			others = append(others, it)
		}
	}
	if len(suspected) == 0 {
		return others, nil
	}
	device := suspected[rand.N(len(suspected))].Device
	start := slices.IndexFunc(suspected, func(it *item) bool { return it.Device == device })
	return others, slices.Concat(suspected[start:], suspected[:start])
}

func setAnswers(items []*item, a answer) {
	for _, it := range items {
		it.answer = a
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
