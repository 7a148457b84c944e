package pages

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

var sections = []link{{"Fleet", "/"}, {"Objects", "/objects"}, {"Alerts", "/events"}, {"Availability", "/availability"}, {"Joining", "/joining"}}

var healthNames = map[view.Health]string{view.Good: "Good", view.Busy: "In progress", view.Warning: "Warning", view.Bad: "Fault", view.Unknown: "Unknown"}

// healthClass returns the name of a health's CSS class and icon. An unrecognised health counts as Unknown.
func healthClass(h view.Health) string {
	if healthNames[h] == "" {
		h = view.Unknown
	}
	return string(h)
}

// healthLabel is a health, and the words for it.
type healthLabel struct {
	health view.Health
	words  string
}

var deviceStates = map[view.DeviceState]healthLabel{
	view.Ready: {view.Good, "Ready"}, view.Degraded: {view.Warning, "Degraded"}, view.NotReady: {view.Bad, "Not ready"},
	view.Offline: {view.Bad, "Offline"}, view.StateUnknown: {view.Unknown, "Unknown"},
}

func stateLabel(state view.DeviceState) healthLabel {
	return cmp.Or(deviceStates[state], deviceStates[view.StateUnknown])
}

// totalsOrder is the order of the states in the tiles and the bar.
var totalsOrder = []view.DeviceState{view.Ready, view.Degraded, view.NotReady, view.Offline, view.StateUnknown}

func stale(d view.DeviceRow) bool { return d.State == view.Offline || d.State == view.StateUnknown }

func dependency(name string, d view.Dependency) healthLabel {
	switch d.State {
	case view.Up:
		return healthLabel{view.Good, name + " up"}
	case view.Down:
		return healthLabel{view.Bad, name + " down"}
	case view.Off:
		return healthLabel{view.Unknown, name + " off"}
	}
	return healthLabel{view.Unknown, name + " unknown"}
}

// noAttentionLabel is what the fleet's page says when nothing needs attention. It claims no more than the bridge knows.
func noAttentionLabel(v view.Fleet) healthLabel {
	ready := v.Totals.ByState[view.Ready]
	if v.Status.Broker.State != view.Up || ready < v.Totals.Devices {
		return healthLabel{view.Unknown, "No fault is known, but not every device is known to be ready."}
	}
	if v.UnknownObjects > 0 {
		return healthLabel{view.Unknown, "Every device is ready, but the state of " + plural(v.UnknownObjects, "object") + " is not known."}
	}
	if v.AlertsMissing != "" {
		return healthLabel{view.Good, "Every device is ready. Alerts are not known here."}
	}
	if len(v.Status.Warnings) > 0 {
		return healthLabel{view.Good, "Every device is ready."}
	}
	return healthLabel{view.Good, "Nothing needs attention. Every device is ready."}
}

func rolloutHealth(phase string) view.Health {
	return map[string]view.Health{"Progressing": view.Busy, "Paused": view.Warning, "Halted": view.Bad, "Complete": view.Good}[phase]
}

func waveState(r *view.Rollout, w view.Wave) healthLabel {
	switch {
	case !w.Completed.IsZero() && w.Failed > 0:
		return healthLabel{view.Warning, "Done"}
	case !w.Completed.IsZero():
		return healthLabel{view.Good, "Done"}
	case w.Started.IsZero():
		return healthLabel{view.Unknown, "Not begun"}
	}
	return healthLabel{rolloutHealth(r.Phase), r.Phase}
}

func workloadState(state string) string {
	if state == topics.StateCrashLooping {
		return "Crash-looping"
	}
	return capital(state)
}

func capital(s string) string {
	if s == "" || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

func faultWords(f *topics.WorkloadFault) string {
	var restarts, code string
	if f.Restarts > 0 {
		restarts = plural(f.Restarts, "restart")
	}
	if f.ExitCode != nil {
		code = fmt.Sprint("exit code ", *f.ExitCode)
	}
	return joined(restarts, code, f.Cause)
}

func radioWords(r topics.Radio) string {
	parts := []string{r.Technology, r.Operator}
	if !r.Connected {
		parts = append(parts, "not connected")
	}
	if signal := cmp.Or(r.RSRPDBm, r.SignalDBm); signal != nil {
		parts = append(parts, measure(*signal, view.DBm))
	}
	return cmp.Or(joined(parts...), "connected")
}

var causeWords = map[string]string{
	"LinkDown": "link down", "BoxOff": "device off", "AgentStopped": "agent stopped", "Unknown": "cause unknown",
	string(topics.DropBufferFull): "buffer full", string(topics.DropDiskFailed): "disk failed", string(topics.DropTooLarge): "too large",
}

// downCauses lists the causes of downtime with their durations, the longest first.
func downCauses(by map[string]float64) string {
	causes := slices.DeleteFunc(sortedKeys(by), func(cause string) bool { return by[cause] == 0 })
	slices.SortStableFunc(causes, func(a, b string) int { return cmp.Compare(by[b], by[a]) })
	for i, cause := range causes {
		causes[i] = cmp.Or(causeWords[cause], cause) + " " + show.Duration(by[cause])
	}
	return capital(joined(causes...))
}

// pending marks a stale device's backlog as out of date, since it has been growing since the device was last heard.
func pending(d view.Device) field {
	if d.Backlog == nil {
		return field{"Waiting", count(d.Buffer.Pending) + " when last heard"}
	}
	return field{"Waiting", count(*d.Backlog)}
}

func dropped(b *topics.BufferCounts) string {
	parts := []string{count(b.Dropped)}
	for _, reason := range sortedKeys(b.DroppedBy) {
		parts = append(parts, cmp.Or(causeWords[string(reason)], string(reason))+" "+count(b.DroppedBy[reason]))
	}
	return joined(parts...)
}

// A field is a name and a value on a page. It is left out if the value is empty.
type field struct{ name, value string }

func inventoryFields(inv topics.Inventory, agent string) []field {
	var cores string
	if inv.LogicalCores > 0 {
		cores = plural(inv.LogicalCores, "core")
	}
	fields := []field{
		{"Board", inv.Board}, {"Serial number", inv.SerialNumber}, {"Processor", joined(inv.CPUModel, cores, inv.Architecture)},
		{"Memory", size(inv.MemoryBytes)}, {"System", inv.OSImage}, {"Kernel", inv.KernelVersion}, {"Firmware", inv.Firmware},
		{"Runtime", inv.ContainerRuntimeVersion}, {"Agent", agent}, {"Hostname", inv.Hostname},
		{"Addresses", cmp.Or(joined(inv.Addresses...), inv.InternalIP)},
	}
	for _, g := range inv.GPUs {
		fields = append(fields, field{"GPU", joined(cmp.Or(g.Model, g.UUID), size(g.MemoryBytes), prefixed("driver ", g.DriverVersion), g.Fault)})
	}
	for _, d := range inv.Disks {
		fields = append(fields, field{"Disk", joined(d.Name, d.Model, size(d.SizeBytes), d.SerialNumber)})
	}
	for _, nic := range inv.Interfaces {
		fields = append(fields, field{"Interface", joined(nic.Name, nic.MAC)})
	}
	for _, m := range inv.Modems {
		fields = append(fields, field{"Modem", joined(m.Name, m.Model, m.Firmware, prefixed("IMEI ", m.IMEI))})
	}
	for _, p := range inv.Packages {
		fields = append(fields, field{"Package", joined(p.Name, cmp.Or(p.Version, "not installed"))})
	}
	return fields
}

func certificateState(c view.Certificate) healthLabel {
	return healthLabel{c.Health, cmp.Or(map[view.Health]string{view.Good: "Valid", view.Warning: "Expires soon", view.Bad: "Expired"}[c.Health], "Unknown")}
}

// splitConditions splits conditions into those to show, which are Ready and the faults, and the rest, which are healthy or unknown.
func splitConditions(conditions []view.Condition) (shown, rest []view.Condition) {
	for _, c := range conditions {
		if c.Type == topics.Ready || c.Health == view.Bad || c.Health == view.Warning {
			shown = append(shown, c)
		} else {
			rest = append(rest, c)
		}
	}
	return shown, rest
}

func conditionsSummary(rest []view.Condition) string {
	healthy := len(slices.DeleteFunc(slices.Clone(rest), func(c view.Condition) bool { return c.Health != view.Good }))
	switch healthy {
	case 0:
		return plural(len(rest), "unknown condition")
	case len(rest):
		return plural(healthy, "healthy condition")
	}
	return count(healthy) + " healthy and " + plural(len(rest)-healthy, "unknown condition")
}

// splitSettings splits off the settings whose values are not shown, and names them with their sources.
func splitSettings(settings []view.Setting) (shown []view.Setting, rest []string) {
	for _, s := range settings {
		if s.Value == "" {
			rest = append(rest, s.Key+" ("+s.From+")")
		} else {
			shown = append(shown, s)
		}
	}
	return shown, rest
}

func processWords(p topics.Process) string {
	parts := []string{size(p.MemoryBytes), plural(p.Threads, "thread")}
	if p.CPUPercent > 0 {
		parts = append(parts, measure(p.CPUPercent, view.Percent)+" CPU")
	}
	return joined(parts...)
}

// reportWords leaves out the report's message if the assignment already shows the same one.
func reportWords(r view.Report, shownMessage string) string {
	parts := []string{r.Phase}
	if r.Generation > 0 {
		parts = append(parts, fmt.Sprint("generation ", r.Generation))
	}
	if r.Message != shownMessage {
		parts = append(parts, r.Message)
	}
	return joined(parts...)
}

func linkFields(l view.Link) []field {
	fields := []field{{"Interface", l.Interface}}
	if l.HeartbeatSeconds > 0 {
		fields = append(fields, field{"Heartbeat", "every " + measure(l.HeartbeatSeconds, view.Seconds)})
	}
	if l.BytesToday != nil {
		fields = append(fields, field{"Traffic", optional(l.BytesToday, view.Bytes) + " since midnight UTC"})
	}
	for _, r := range l.Radios {
		fields = append(fields, field{"Radio", joined(r.Interface, radioWords(r))})
	}
	return fields
}

func newestFirst(outages []view.Outage) []view.Outage {
	return slices.SortedFunc(slices.Values(outages), func(a, b view.Outage) int { return b.From.Compare(a.From) })
}

// eventID is a stable element id, so that an event's details stay expanded while newer events arrive above it.
func eventID(e view.Event) string {
	sum := sha256.Sum256(fmt.Append(nil, e.Time.UnixNano(), e.Device, e.Type, e.Message))
	return fmt.Sprintf("event-%x", sum[:6])
}
