package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// Device implements [view.Source].
func (s *Source) Device(ctx context.Context, name string, r view.Range) (view.Device, error) {
	snap := s.snapshot()
	v := view.Device{Status: s.status(ctx, snap)}
	if !snap.isLeader {
		return v, notFound(v.Status)
	}
	live, found := snap.Fleet.Device(name)
	if !found {
		return v, notFound(v.Status)
	}
	// History may take a while, so the state is read after it.
	v.History = s.deviceHistory(ctx, name, r, snap.facts(s.o.Fleet, live).state.HeartbeatPeriod())
	if live, found = snap.Fleet.Device(name); !found {
		return v, view.ErrNotFound
	}
	snap = s.snapshot()
	if v.Status = s.status(ctx, snap); !snap.isLeader {
		return v, notFound(v.Status)
	}
	f := snap.facts(s.o.Fleet, live)
	d := newDevice(f)
	v.DeviceRow, v.Inventory, v.Certificate = d.DeviceRow, f.state.Inventory, d.certificate(v.Status.Now)
	v.Conditions, v.Workloads, v.Link = conditions(f, d.online), workloads(f, d.online), link(f)
	v.Settings, v.SettingsWarnings = settings(f.state)
	if f.Sample != nil && d.online {
		v.UptimeSeconds = f.Sample.UptimeSeconds
	}
	if f.Sample != nil || f.Buffer.Produced > 0 {
		v.Buffer = &f.Buffer
	}
	for _, o := range snap.objects {
		if o.Devices.Has(name) {
			state := snap.stateOn(o, name)
			v.Assignments = append(v.Assignments, view.Assignment{
				Object: o.row.ObjectRef, Health: state.Health, State: state.State, Message: state.Message, Reports: reports(o, name),
			})
		}
	}
	return v, nil
}

func conditions(f facts, online bool) (all []view.Condition) {
	for _, c := range f.state.Conditions {
		v := view.Condition{
			Type: c.Type, Health: view.Good, Status: c.Value(), Reason: c.Reason, Message: c.Message, Since: f.since(c.Type, c.Value()), Processes: f.state.Processes[c.Type],
		}
		switch {
		case !c.Healthy() && c.Type == topics.Ready:
			v.Health = view.Bad
		case !c.Healthy():
			v.Health = view.Warning
		case !online || f.StateOutdated:
			v = view.Condition{Type: c.Type, Health: view.Unknown, Status: "Unknown"}
		}
		all = append(all, v)
	}
	if problems := f.object.Status.ProblemTypes(); f.State == nil {
		for _, c := range f.object.Status.Conditions { // no state has been heard, so show the faults that an earlier bridge wrote
			if slices.Contains(problems, c.Type) {
				all = append(all, view.Condition{Type: c.Type, Health: view.Warning, Status: string(c.Status), Reason: c.Reason, Message: c.Message, Since: c.LastTransitionTime.Time})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b view.Condition) int { return severity(a.Health) - severity(b.Health) })
	return all
}

func workloadHealth(state string) view.Health {
	switch state {
	case topics.StateRunning:
		return view.Good
	case topics.StateStarting, topics.StateRestarting:
		return view.Busy
	case topics.StateFailed, topics.StateCrashLooping:
		return view.Bad
	case topics.StateMissing:
		return view.Warning
	}
	return view.Unknown
}

// workloads lists a device's units and containers. For a stale device it lists only their faults, since the bridge keeps no sample.
func workloads(f facts, online bool) (all []view.Workload) {
	if f.Sample != nil && online {
		for _, u := range f.Sample.Units {
			all = append(all, view.Workload{Kind: topics.UnitWorkload, Name: u.Name, State: u.State, Restarts: u.Restarts, CPUCores: u.CPUCores, MemoryBytes: u.MemoryBytes})
		}
		for _, c := range f.Sample.Containers {
			all = append(all, view.Workload{
				Kind: topics.ContainerWorkload, Name: c.Name, State: c.State, Image: c.Image, Restarts: c.Restarts, CPUCores: c.CPUCores, MemoryBytes: c.MemoryBytes,
			})
		}
	}
	for _, fault := range f.state.WorkloadFaults { // the oldest first
		i := slices.IndexFunc(all, func(w view.Workload) bool { return w.Kind == fault.Kind && w.Name == fault.Name })
		if i >= 0 {
			all[i].Fault = &fault
		} else if fault.Ended.IsZero() {
			all = append(all, view.Workload{Kind: fault.Kind, Name: fault.Name, State: fault.State, Fault: &fault})
		}
	}
	for i := range all {
		all[i].Health = workloadHealth(all[i].State)
	}
	slices.SortStableFunc(all, func(a, b view.Workload) int { return severity(a.Health) - severity(b.Health) })
	return all
}

func link(f facts) view.Link {
	l := view.Link{Interface: f.state.Inventory.LinkInterface, HeartbeatSeconds: f.state.HeartbeatSeconds}
	if f.Sample != nil {
		l.BytesToday, l.Radios = f.Sample.LinkBytesToday, f.Sample.Radios
	}
	if o := f.state.LastOutage; o != nil {
		l.LastOutage = &view.Incident{Time: o.Time, Cause: show.Join(": ", humanize(string(o.Cause))+", for "+show.Duration(o.Seconds), o.Detail)}
	}
	if r := f.state.LastReboot; r != nil {
		l.LastReboot = &view.Incident{Cause: show.Join(": ", humanize(string(r.Cause)), r.Detail)}
	}
	return l
}

var wordStart = regexp.MustCompile(`[A-Z][a-z]+`)

// humanize turns NoCarrier into "No carrier", and DNSFailed into "DNS failed".
func humanize(name string) string {
	if name == "" {
		return ""
	}
	lower := wordStart.ReplaceAllStringFunc(name, func(word string) string { return " " + strings.ToLower(word) })
	return strings.TrimSuffix(sentence(strings.TrimSpace(lower)), ".")
}

// reports shows only the phase and message of each status, since a program may repeat its config in the rest.
func reports(o *object, device string) (all []view.Report) {
	for _, r := range o.Reports(device).Reports {
		var status struct{ Phase, Message string }
		_ = json.Unmarshal(r.Status, &status) // it may have any shape, or none
		v := view.Report{Source: r.Source, Message: cmp.Or(r.Refused, "It has expired, or the device is stale."), Generation: r.ObservedGeneration, Values: map[string]float64{}}
		if r.Fresh && r.Refused == "" {
			v.Phase, v.Message = input.Line(status.Phase, maxReasonBytes), input.Line(status.Message, maxReasonBytes)
			maps.Copy(v.Values, r.Metrics)
		}
		maps.Copy(v.Values, r.Counters)
		all = append(all, v)
	}
	return all
}

// plainValue matches values that cannot be a secret: a boolean, a short number, a duration or a size.
var plainValue = regexp.MustCompile(`^(true|false|[0-9.]{1,5} ?(%|[KMGT]i?B?)?|([0-9.]{1,5}(ms|s|m|h|d)){1,3})$`)

// settings hides the values that come from an EdgeConfig, since the console shows no spec's contents.
func settings(state *topics.State) (all []view.Setting, warnings []string) {
	if why := state.Broker.NotMoved; why != "" {
		warnings = append(warnings, "It has not moved to the new broker: "+why)
	}
	s := state.Settings
	if s == nil {
		return nil, warnings
	}
	for _, source := range s.Sources {
		for key, value := range source.Values {
			if source.From == topics.FromEdgeConfig || !plainValue.MatchString(value) {
				value = ""
			}
			if source.From != topics.FromDefault {
				all = append(all, view.Setting{Key: key, Value: value, From: show.Join(" ", string(source.From), source.Name)})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b view.Setting) int { return strings.Compare(a.Key, b.Key) })
	if s.ReloadFailed {
		warnings = append(warnings, "The config file could not be reloaded, and the device's log says why.")
	}
	if len(s.NeedRestart) > 0 {
		warnings = append(warnings, "Changed in the file, and waiting for a restart: "+strings.Join(s.NeedRestart, ", ")+".")
	}
	for _, c := range s.Configs {
		if len(c.Pinned) > 0 {
			warnings = append(warnings, "The EdgeConfig "+c.Name+" cannot change what a flag or a variable sets: "+strings.Join(c.Pinned, ", ")+".")
		}
	}
	return all, warnings
}
