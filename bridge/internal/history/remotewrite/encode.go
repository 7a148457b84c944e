package remotewrite

import (
	"cmp"
	"math"
	"slices"

	"github.com/golang/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

// A request is full at either limit. One record is never divided.
const (
	maxRequestPoints     = 20_000
	maxRequestLabelBytes = 1 << 20
)

// The field numbers of prometheus.WriteRequest and the messages within it.
const (
	requestSeries protowire.Number = 1
	seriesLabel   protowire.Number = 1
	seriesSample  protowire.Number = 2
	labelName     protowire.Number = 1
	labelValue    protowire.Number = 2
	sampleValue   protowire.Number = 1
	sampleTime    protowire.Number = 2
)

// A request gathers points by series, so that a backlog sends each label set once.
type request struct {
	series     []*timeSeries
	byLabels   map[string]*timeSeries
	points     int
	labelBytes int
	scratch    []byte
}

type timeSeries struct {
	labels  string // encoded
	samples []sample
}

type sample struct {
	millis int64
	value  float64
}

func newRequest() *request { return &request{byLabels: map[string]*timeSeries{}} }

func (r *request) full() bool {
	return r.points >= maxRequestPoints || r.labelBytes >= maxRequestLabelBytes
}

func (r *request) add(p series.Point) {
	// Labels must be sorted, and a scraped one such as "Zone" sorts before the name.
	nameAt, _ := slices.BinarySearchFunc(p.Labels, "__name__", func(l series.Label, nameAt string) int { return cmp.Compare(l.Name, nameAt) })
	r.scratch = r.scratch[:0]
	for _, l := range p.Labels[:nameAt] {
		r.scratch = appendLabel(r.scratch, l.Name, l.Value)
	}
	r.scratch = appendLabel(r.scratch, "__name__", p.Name)
	for _, l := range p.Labels[nameAt:] {
		r.scratch = appendLabel(r.scratch, l.Name, l.Value)
	}
	ts := r.byLabels[string(r.scratch)]
	if ts == nil {
		ts = &timeSeries{labels: string(r.scratch)}
		r.byLabels[ts.labels] = ts
		r.series = append(r.series, ts)
		r.labelBytes += len(ts.labels)
	}
	ts.samples = append(ts.samples, sample{p.Time.UnixMilli(), p.Value})
	r.points++
}

func (r *request) encode() []byte {
	var out, message, field []byte
	for _, ts := range r.series {
		// A receiver wants each series in order of time, and each time once.
		slices.SortStableFunc(ts.samples, func(a, b sample) int { return cmp.Compare(a.millis, b.millis) })
		message = append(message[:0], ts.labels...)
		for _, s := range slices.CompactFunc(ts.samples, func(a, b sample) bool { return a.millis == b.millis }) {
			field = protowire.AppendTag(field[:0], sampleValue, protowire.Fixed64Type)
			field = protowire.AppendFixed64(field, math.Float64bits(s.value))
			field = protowire.AppendTag(field, sampleTime, protowire.VarintType)
			field = protowire.AppendVarint(field, uint64(s.millis))
			message = protowire.AppendBytes(protowire.AppendTag(message, seriesSample, protowire.BytesType), field)
		}
		out = protowire.AppendBytes(protowire.AppendTag(out, requestSeries, protowire.BytesType), message)
	}
	return snappy.Encode(nil, out)
}

func appendLabel(b []byte, name, value string) []byte {
	size := protowire.SizeTag(labelName) + protowire.SizeBytes(len(name)) + protowire.SizeTag(labelValue) + protowire.SizeBytes(len(value))
	b = protowire.AppendVarint(protowire.AppendTag(b, seriesLabel, protowire.BytesType), uint64(size))
	b = protowire.AppendString(protowire.AppendTag(b, labelName, protowire.BytesType), name)
	return protowire.AppendString(protowire.AppendTag(b, labelValue, protowire.BytesType), value)
}
