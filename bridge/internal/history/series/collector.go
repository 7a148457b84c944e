package series

import (
	"iter"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outvane/outvane/internal/protocol/history"
)

// NewCollector serves the newest readings to a scrape. Each scrape calls newest,
// which yields at most one sample for each device. The series carry the label
// fleet already, so the registerer must not add it.
func NewCollector(fleet string, newest func() iter.Seq[history.Record]) prometheus.Collector {
	c := collector{fleet: fleet, newest: newest, descs: map[string]*prometheus.Desc{}}
	for _, m := range Metrics() {
		c.descs[m.Name] = prometheus.NewDesc(m.Name, m.Help, append([]string{"fleet", "device"}, m.LabelNames...), nil)
	}
	return c
}

type collector struct {
	fleet  string
	newest func() iter.Seq[history.Record]
	descs  map[string]*prometheus.Desc
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for record := range c.newest() {
		for p := range Points(c.fleet, record) {
			// Scraped series and a report's peaks have times of their own, so only history has them.
			if c.descs[p.Name] == nil || !p.Time.Equal(record.Stamp().Time) {
				continue
			}
			kind := prometheus.GaugeValue
			if p.Counter {
				kind = prometheus.CounterValue
			}
			values := []string{c.fleet, record.Device}
			for _, name := range p.LabelNames {
				values = append(values, p.Label(name))
			}
			metric, err := prometheus.NewConstMetric(c.descs[p.Name], kind, p.Value, values...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(c.descs[p.Name], err)
			}
			out <- metric
		}
	}
}

// Label returns the value of one label, or "".
func (p Point) Label(name string) string {
	for _, l := range p.Labels {
		if l.Name == name {
			return l.Value
		}
	}
	return ""
}
