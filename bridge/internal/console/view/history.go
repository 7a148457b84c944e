package view

import (
	"encoding/json"
	"math"
	"time"
)

// History is a device's past, over a range.
type History struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Missing says, in whole sentences, why there are no charts and what to do.
	Missing string `json:"missing,omitempty"`
	// Charts omits charts with no point. MoreCharts counts those past [MaxCharts].
	Charts     []Chart  `json:"charts,omitempty"`
	MoreCharts int      `json:"moreCharts,omitempty"`
	Outages    []Outage `json:"outages,omitempty"`
	// Unknown are the times for which the bridge could not judge the device.
	Unknown []Period `json:"unknown,omitempty"`
	// Events has the newest first, and at most [PageSize].
	Events []Event `json:"events,omitempty"`
}

// The bounds of a device's charts.
const (
	MaxCharts = 24
	MaxLines  = 6   // in a chart
	MaxPoints = 240 // in a line
)

// Chart is lines that share a unit.
type Chart struct {
	Title string `json:"title"`
	// Program is the scrape job or the object that the metric is from. It is empty for the hardware.
	Program string `json:"program,omitempty"`
	Unit    Unit   `json:"unit,omitempty"`
	// Value i of each line is for Start + i*StepSeconds.
	Start       time.Time `json:"start"`
	StepSeconds float64   `json:"stepSeconds"`
	Lines       []Line    `json:"lines"`
	MoreLines   int       `json:"moreLines,omitempty"`
}

// Line is one series.
type Line struct {
	Name   string  `json:"name,omitempty"`
	Values []Value `json:"values"`
}

// Value is NaN for a step with no sample, and then null in JSON. No value is carried over from an earlier step.
type Value float64

// Known reports whether there is a number to draw.
func (v Value) Known() bool { return !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) }

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.Known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(v))
}

// Unit is the unit of a chart's values. The empty Unit is a plain number.
type Unit string

// The values of Unit.
const (
	Percent        Unit = "percent" // from 0 to 100
	Bytes          Unit = "bytes"
	BytesPerSecond Unit = "bytesPerSecond"
	PerSecond      Unit = "perSecond"
	Seconds        Unit = "seconds"
	Celsius        Unit = "celsius"
	Watts          Unit = "watts"
	DBm            Unit = "dBm"
	Cores          Unit = "cores"
)

// Period is a span of time.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Outage is a time in which a device was not heard.
type Outage struct {
	Period
	// Open says that it had not ended by To.
	Open bool `json:"open,omitempty"`
	// Cause is in words, as in "The link was down". Evidence lists the device's own events about the outage.
	Cause    string   `json:"cause"`
	Evidence []string `json:"evidence,omitempty"`
}
