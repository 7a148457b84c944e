package monitor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// expand fills in a queued change's Message. For a batch of the backlog, it also returns a change for each record.
func expand(c Change) []Change {
	var records []Change
	var err error
	switch c.Type {
	case SampleChange:
		c.Message, err = summarize(c.Payload, sampleSummary)
	case EventChange:
		c.Message, err = summarize(c.Payload, show.Event)
	case ReportChange:
		c.Message, err = summarize(c.Payload, reportSummary)
	case AssignmentChange:
		c.Message, err = summarize(c.Payload, assignmentSummary)
	case AckChange:
		c.Message, err = summarize(c.Payload, ackSummary)
	case ResyncChange:
		c.Message, err = summarize(c.Payload, resyncSummary)
	case BacklogChange:
		c.Message, records, err = unpack(c)
		c.Payload = nil
	}
	if err != nil {
		c = invalidChange(c.Device, string(c.Type), err, c.Time)
	}
	return append([]Change{c}, records...)
}

func invalidChange(device, what string, err error, now time.Time) Change {
	return Change{Time: now, Device: device, Type: InvalidChange, Message: input.Clip(what + ": " + err.Error())}
}

func summarize[P topics.Payload](payload []byte, summary func(*P) string) (string, error) {
	var p P
	if err := json.Unmarshal(payload, &p); err != nil {
		return "", err
	}
	if report, ok := any(p).(topics.Report); ok && report.Index == nil && report.Part == nil && report.Receipt == nil {
		if err := report.Validate(); err != nil {
			return "", err
		}
	}
	return input.Clip(summary(&p)), nil
}

func unpack(batch Change) (summary string, records []Change, err error) {
	// An agent's limit is a setting, so be more generous than its default.
	lines, err := topics.UnpackBacklog(batch.Payload, 8*topics.MaxUnpackedBytes)
	if err != nil {
		return "", nil, err
	}
	var samples, events, unreadable int
	var times []time.Time
	for line := range lines {
		record := Change{Time: batch.Time, Device: batch.Device, Backlog: true, Payload: line}
		switch sample, event, err := topics.ParseRecord(line); {
		case err != nil:
			if unreadable++; unreadable == 1 {
				records = append(records, invalidChange(batch.Device, "a line of a backlog", err, batch.Time))
			}
			continue
		case sample != nil:
			samples, times = samples+1, append(times, sample.Time)
			record.Type, record.Message = SampleChange, input.Clip(sampleSummary(sample))
		default:
			events, times = events+1, append(times, event.Time)
			record.Type, record.Message = EventChange, show.Event(event)
		}
		record.Message += " (from the backlog, " + formatTime(times[len(times)-1], batch.Time) + ")"
		records = append(records, record)
	}
	summary = show.Plural(samples, "sample") + " and " + show.Plural(events, "event")
	if len(times) > 0 {
		summary += ", from " + formatTime(slices.MinFunc(times, time.Time.Compare), batch.Time) + " to " + formatTime(slices.MaxFunc(times, time.Time.Compare), batch.Time)
	}
	if unreadable > 0 {
		summary += "; " + show.Plural(unreadable, "unreadable line")
	}
	return summary, records, nil
}

// formatTime gives a local time, with its date unless that is today's.
func formatTime(t, now time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

func sampleSummary(s *topics.Sample) string {
	programs := strings.Join(ProgramsSummary(nextPrograms(nil, s, false)), " ")
	return show.Join(", ", append(show.UsageOf(s).Parts(), fmt.Sprintf("backlog %d", s.Buffer.Pending), programs)...)
}

func reportSummary(r *topics.Report) string {
	switch {
	case r.Index != nil:
		return "holds " + show.Plural(len(r.Index.Keys), "report")
	case r.Part != nil:
		return partSummary(r.Part)
	case r.Receipt != nil:
		return "confirms a message from the bridge"
	}
	about := reportName(r.Object, r.Source)
	if r.Evicted {
		return about + ": dropped by the agent"
	}
	if r.Withdrawn || r.Withdrawal != "" && r.UID == "" && reflect.ValueOf(r.ReportBody).IsZero() {
		return about + ": withdrawn"
	}
	var status bytes.Buffer
	_ = json.Compact(&status, r.Status) // an absent status leaves nothing
	return show.Join(": ", about, show.Join(" ", status.String(), pairs(r.Metrics), pairs(r.Counters)))
}

func partSummary(p *topics.Part) string {
	return fmt.Sprintf("part of a large %s: %d of %d bytes", p.Kind, p.Offset+int64(len(p.Text)), p.Size)
}

func pairs[K ~string, V any](values map[K]V) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, values[name]))
	}
	return strings.Join(parts, " ")
}

func assignmentSummary(a *topics.Assignment) string {
	switch {
	case a.Index != nil:
		return "should hold " + show.Plural(len(a.Index.Keys), "object")
	case a.Part != nil:
		return partSummary(a.Part)
	case a.Removed:
		return a.Object.String() + ": removed"
	}
	var manifest struct{ Metadata struct{ Generation int64 } }
	if json.Unmarshal(a.Manifest, &manifest) != nil || manifest.Metadata.Generation == 0 {
		return a.Object.String()
	}
	return fmt.Sprintf("%s: generation %d", a.Object, manifest.Metadata.Generation)
}

func ackSummary(a *topics.Ack) string {
	count := func(format string, ranges []topics.Range) string {
		var n uint64
		for _, r := range ranges {
			n += r.Last - r.First + 1
		}
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(format, n)
	}
	parts := []string{count("%d stored", a.Stored), count("%d rejected", a.Rejected), count("%d to send again", a.Retry), count("%d to send whole", a.Partial)}
	if a.RetryAfterSeconds > 0 {
		parts = append(parts, fmt.Sprintf("wait %gs", a.RetryAfterSeconds))
	}
	return show.Join(": ", show.Join(", ", parts...), a.Reason)
}

func resyncSummary(r *topics.Resync) string {
	var asked []string
	if r.State {
		asked = append(asked, "its state")
	}
	if r.Reports {
		asked = append(asked, "its reports")
	}
	return "asked for " + cmp.Or(strings.Join(asked, " and "), "nothing")
}

// differences says what changed between two states. Conditions are left to their events.
func differences(before, after *topics.State) string {
	var parts []string
	note := func(what, was, is string) {
		if was != is {
			parts = append(parts, fmt.Sprintf("%s: %s -> %s", what, cmp.Or(was, "none"), cmp.Or(is, "none")))
		}
	}
	note("agent", before.AgentVersion, after.AgentVersion)
	note("heartbeat", before.HeartbeatPeriod().String(), after.HeartbeatPeriod().String())
	note("labels", pairs(before.Labels), pairs(after.Labels))
	note("capacity", resources(before.Capacity), resources(after.Capacity))
	note("resource health", pairs(before.ResourceHealth), pairs(after.ResourceHealth))
	note("address", before.Inventory.InternalIP, after.Inventory.InternalIP)
	note("kernel", before.Inventory.KernelVersion, after.Inventory.KernelVersion)
	if len(parts) == 0 {
		note("allocatable", resources(before.Allocatable), resources(after.Allocatable))
	}
	if len(parts) == 0 && !reflect.DeepEqual(before.Inventory, after.Inventory) {
		return "the inventory changed"
	}
	return strings.Join(parts, "; ")
}

func resources(r topics.Resources) string {
	var parts []string
	if r.CPUCores > 0 {
		parts = append(parts, show.Plural(int(r.CPUCores), "core"))
	}
	if r.MemoryBytes > 0 {
		parts = append(parts, show.Bytes(r.MemoryBytes)+" memory")
	}
	if r.StorageBytes > 0 {
		parts = append(parts, show.Bytes(r.StorageBytes)+" storage")
	}
	return show.Join(", ", append(parts, pairs(r.Extended))...)
}
