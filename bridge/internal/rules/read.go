package rules

import (
	"slices"
	"strings"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

const maxWarnings = 10 // about unreadable reports, in one pass

// parsedDevice is an assigned device and those of its reports that could be read.
type parsedDevice[T any] struct {
	name    string
	stale   bool
	reports []parsed[T]
	// missing are the sources that have given a status which has expired or is unreadable.
	missing []string
}

// parsed is a report and what a rule made of it.
type parsed[T any] struct {
	Report
	value T
}

// readFresh parses the fresh reports. The result has every assigned device, in order.
func readFresh[T any](in Input, out *Outcome, parse func(topics.ReportBody) (T, error)) []parsedDevice[T] {
	fresh := func(r Report) bool { return r.Fresh && !in.CutOff }
	return read(in, out, fresh, func(r Report) (T, error) { return parse(r.ReportBody) })
}

// readAll is readFresh for all reports, fresh or not. It is for counters and results, which do not expire.
func readAll[T any](in Input, out *Outcome, parse func(Report) (T, error)) []parsedDevice[T] {
	return read(in, out, func(Report) bool { return true }, parse)
}

func read[T any](in Input, out *Outcome, wanted func(Report) bool, parse func(Report) (T, error)) []parsedDevice[T] {
	devices := make([]parsedDevice[T], len(in.Devices))
	unreadable := 0
	for i, device := range in.Devices {
		d := &devices[i]
		d.name, d.stale = device.Name, device.Stale
		for _, report := range device.Reports {
			if report.Expired {
				d.missing = append(d.missing, report.Source)
			}
			if !wanted(report) {
				continue
			}
			value, err := parse(report)
			if err == nil {
				d.reports = append(d.reports, parsed[T]{report, value})
				continue
			}
			if len(report.Status) > 0 {
				d.missing = append(d.missing, report.Source)
			}
			if unreadable++; unreadable <= maxWarnings {
				out.warn("UnreadableReport", "Left out the report of device %s, source %s: %v", device.Name, report.Source, err)
			}
		}
	}
	if unreadable > maxWarnings {
		out.warn("UnreadableReport", "Left out %d more unreadable reports", unreadable-maxWarnings)
	}
	return devices
}

// readCounters reads the counter totals, which count even if the rest of a report is expired or unreadable.
func readCounters(in Input, out *Outcome) []parsedDevice[map[string]float64] {
	return readAll(in, out, func(r Report) (map[string]float64, error) { return kinds.ParseCounters(r.ReportBody) })
}

// missingReport returns the fault of a device that lacks a fresh report from some source.
func (d parsedDevice[T]) missingReport() fault {
	switch {
	case d.stale:
		return newFault(d.name, v1alpha1.FaultStale, "stale")
	case len(d.reports) == 0:
		return newFault(d.name, v1alpha1.FaultNoReport, "no fresh report")
	case len(d.missing) > 0:
		return newFault(d.name, v1alpha1.FaultNoReport, "no fresh report from "+strings.Join(d.missing, " and "))
	}
	return fault{}
}

func (d parsedDevice[T]) oldGeneration() fault {
	return newFault(d.name, v1alpha1.FaultOldGeneration, "on another generation")
}

// only returns the device with just the reports for which keep is true.
func (d parsedDevice[T]) only(keep func(T) bool) parsedDevice[T] {
	d.reports = slices.DeleteFunc(slices.Clone(d.reports), func(r parsed[T]) bool { return !keep(r.value) })
	return d
}

// upToDate reports whether the device has reports, all on this generation.
func (d parsedDevice[T]) upToDate(generation int64) bool {
	return len(d.reports) > 0 &&
		!slices.ContainsFunc(d.reports, func(r parsed[T]) bool { return r.ObservedGeneration != generation })
}

// anyStale reports whether some device may have reports that the bridge lacks, or that have expired.
func anyStale(in Input) bool {
	return in.CutOff || slices.ContainsFunc(in.Devices, func(d Device) bool {
		return d.Stale || slices.ContainsFunc(d.Reports, func(r Report) bool { return !r.Fresh })
	})
}
