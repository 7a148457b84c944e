package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// DescribeStatus adds how the device is, and why.
func (d Detail) DescribeStatus(sheet *show.Sheet, now time.Time) {
	status := string(d.Status)
	if !d.Since.IsZero() && d.Status != Waiting && d.Status != Unknown {
		status += " for " + show.Age(now.Sub(d.Since))
	}
	sheet.Add("State", "%s", show.Join(": ", status, d.Reason))
	if !d.LastSeen.IsZero() {
		sheet.Add("Last heard", "%s ago", show.Age(now.Sub(d.LastSeen)))
	}
	if d.State == nil {
		return
	}
	label := "Problems"
	if !d.Status.Online() {
		label = "Had problems"
	}
	for _, c := range d.State.Conditions {
		if !c.Healthy() && c.Type != topics.Ready {
			sheet.Add(label, "%s is %s: %s", c.Type, strings.ToLower(c.Value()), cmp.Or(c.Message, c.Reason))
			describeEvidence(sheet, label, d.State.Processes[c.Type], nil)
		}
	}
	describeFaults(sheet, d.State)
}

// DescribeRest adds all but the status and the programs: readings, workloads, inventory, settings and events.
func (d Detail) DescribeRest(sheet *show.Sheet, now time.Time) {
	if d.Sample != nil && d.Status.Online() {
		describeSample(sheet, d.Sample)
		describeReadings(sheet, d.Sample)
		describeWorkloads(sheet, d.Sample, now)
	}
	if d.State != nil {
		describeCauses(sheet, d.State, now)
		describeState(sheet, d.State, d.Status.Online())
		describeSettings(sheet, d.State.Settings)
	}
	for _, event := range slices.Backward(d.Events) {
		sheet.Add("Events", "%s %s", formatTime(event.Time, now), show.Event(&event))
		describeEvidence(sheet, "Events", event.Processes, event.Log)
	}
}

func describeSample(sheet *show.Sheet, s *topics.Sample) {
	b := s.Buffer
	dropped := fmt.Sprintf("%d dropped", b.Dropped)
	if len(b.DroppedBy) > 0 {
		dropped += " (" + pairs(b.DroppedBy) + ")"
	}
	sheet.Add("Buffer", "%d produced = %d acked + %d pending + %s", b.Produced, b.Acked, b.Pending, dropped)
	sheet.AddList("Usage", show.UsageOf(s).Parts()...)
	if s.UptimeSeconds != nil {
		sheet.Add("Uptime", "%s", show.Age(time.Duration(min(*s.UptimeSeconds, 1e9)*float64(time.Second))))
	}
	for _, fs := range s.Filesystems {
		mode := ""
		if fs.ReadOnly {
			mode = ", read-only"
		}
		sheet.Add("File systems", "%s has %s free of %s%s", fs.Mount, show.Bytes(fs.AvailableBytes), show.Bytes(fs.TotalBytes), mode)
	}
}

func describeState(sheet *show.Sheet, s *topics.State, live bool) {
	inv := s.Inventory
	sheet.Add("Agent", "%s, with a heartbeat of %s", s.AgentVersion, s.HeartbeatPeriod())
	sheet.AddList("System", inv.OSImage, inv.KernelVersion, inv.Architecture)
	sheet.AddList("Hardware", inv.Board, inv.CPUModel)
	describeInventory(sheet, inv)
	sheet.AddList("Capacity", resources(s.Capacity))
	for _, gpu := range inv.GPUs {
		sheet.Add("GPUs", "%s", show.Join(": ", cmp.Or(gpu.Model, gpu.UUID), gpu.Fault))
	}
	sheet.AddList("Health", pairs(s.ResourceHealth))
	sheet.AddList("Addresses", inv.Addresses...)
	sheet.AddList("Labels", pairs(s.Labels))
	if !s.CertificateExpiry.IsZero() {
		sheet.Add("Certificate", "valid until %s", s.CertificateExpiry.Local().Format(time.DateTime))
	}
	healthy := map[string]bool{}
	for _, c := range s.Conditions {
		if live && c.Healthy() && c.Type != topics.Ready {
			healthy[c.Type] = c.Status
		}
	}
	sheet.AddList("Healthy", pairs(healthy))
}
