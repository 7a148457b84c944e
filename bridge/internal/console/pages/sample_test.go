package pages

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/topics"
)

var now = time.Date(2026, 11, 30, 14, 20, 0, 0, time.UTC)

func before(minutes float64) time.Time {
	return now.Add(-time.Duration(minutes * float64(time.Minute)))
}

// sample is a source with fixed views, which fill every part of every page. It adds suffix to all text that a device could choose.
type sample struct {
	devices int
	suffix  string
	status  view.Status
}

func newSample() sample {
	up := view.Dependency{State: view.Up}
	return sample{devices: 24, status: view.Status{Fleet: "shops", Version: "v1.2.0", Now: now, Verified: now, Broker: up, Cluster: up, History: up}}
}

func (s sample) Status() view.Status { return s.status }

func (s sample) row(i int) view.DeviceRow {
	site := []string{"lyon", "oslo", "porto"}[i%3]
	d := view.DeviceRow{
		Name: fmt.Sprintf("%s-till-%d%s", site, i+1, s.suffix), State: view.Ready, Since: before(42), LastSeen: before(0.1), Simulated: i%4 == 3,
		Labels: map[string]string{"site": site + s.suffix, "role": "till"}, AgentVersion: "v1.2.0" + s.suffix,
		CPUPercent: new(float64(i*37%60 + 4)), MemoryPercent: new(float64(i*13%40 + 30)), DiskPercent: new(float64(i*7%50 + 20)), Celsius: new(float64(i*5%25 + 41)),
	}
	switch i {
	case 0:
		d.State, d.Reason, d.LastSeen = view.Offline, "Its link was lost"+s.suffix, before(42)
		d.CPUPercent, d.MemoryPercent, d.DiskPercent, d.Celsius = nil, nil, nil, nil
	case 1:
		d.State, d.Reason, d.Backlog = view.Degraded, "The unit camera.service is crash-looping"+s.suffix, new(uint64(1204))
	}
	return d
}

func (s sample) Fleet(_ context.Context, f view.FleetFilter) (view.Fleet, error) {
	v := view.Fleet{Status: s.status, Totals: view.Totals{Devices: s.devices, Simulated: s.devices / 4, ByState: map[view.DeviceState]int{}}}
	var rows []view.DeviceRow
	sites := view.Label{Key: "site"}
	for i := range s.devices {
		d := s.row(i)
		rows = append(rows, d)
		v.Totals.ByState[d.State]++
		if d.State != view.Ready {
			v.Attention = append(v.Attention, view.Attention{Health: stateLabel(d.State).health, Subject: d.Name, Reason: d.Reason, Since: d.Since, Path: view.DevicePath(d.Name)})
		}
		if i < view.MaxLabels {
			sites.Values = append(sites.Values, view.LabelValue{Value: d.Name, Devices: 1})
		}
	}
	v.Labels = []view.Label{sites}
	v.Devices, v.Paging = view.Paged(rows, f.Page)
	return v, nil
}

func (s sample) chart(title string, unit view.Unit, level float64, names ...string) view.Chart {
	c := view.Chart{Title: title + s.suffix, Unit: unit, Start: before(358.5), StepSeconds: 90}
	for n, name := range names {
		line := view.Line{Name: name + s.suffix}
		for i := range view.MaxPoints {
			v := level * (1 + 0.15*math.Sin(float64(i)/17+float64(n)) + 0.04*math.Sin(float64(i*i))) / (1 + 0.4*float64(n))
			if i > 118 && i < 140 {
				v = math.NaN()
			}
			line.Values = append(line.Values, view.Value(v))
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}

func (s sample) events() []view.Event {
	return []view.Event{
		{Time: before(42), Device: s.row(1).Name, Type: "WorkloadFailed", Health: view.Bad, Message: "The unit camera.service crash-looped" + s.suffix, Details: []string{"no such device: /dev/video0" + s.suffix}},
		{Time: before(150), Device: s.row(1).Name, Type: "Rebooted" + s.suffix, Health: view.Warning, Message: "It rebooted after a loss of power"},
	}
}

func (s sample) Device(_ context.Context, name string, _ view.Range) (view.Device, error) {
	switch name {
	case "nobody":
		return view.Device{}, view.ErrNotFound
	case "broken":
		return view.Device{}, errors.New("the store is closed")
	case "offline":
		return view.Device{Status: s.status, DeviceRow: s.row(0), History: view.History{Missing: "This bridge keeps no history."}}, nil
	}
	x := s.suffix
	frames := s.chart("frames_total", view.PerSecond, 24, "")
	frames.Program = "camera" + x
	return view.Device{
		Status: s.status, DeviceRow: s.row(1), UptimeSeconds: new(9000.0),
		Conditions: []view.Condition{
			{Type: topics.Ready, Health: view.Good, Status: "True", Reason: topics.EdgeReady, Since: before(150)},
			{Type: "MemoryPressure" + x, Health: view.Warning, Status: "True", Message: "4% of memory is available" + x, Processes: []topics.Process{{Name: "camera" + x, Threads: 9, MemoryBytes: 3 << 30}}},
			{Type: "DiskPressure", Health: view.Good, Status: "False", Reason: "EnoughSpace" + x},
		},
		History: view.History{
			From: before(360), To: now, Events: s.events(), Unknown: []view.Period{{From: before(300), To: before(285)}},
			Outages: []view.Outage{{Period: view.Period{From: before(181), To: before(149)}, Cause: "The device was off" + x, Evidence: []string{"Rebooted: PowerLoss" + x}}},
			Charts: []view.Chart{
				s.chart("CPU", view.Percent, 35, ""), s.chart("Memory", view.Bytes, 3e9, ""), s.chart("Temperature", view.Celsius, 60, "cpu", "nvme", "board"),
				s.chart("Network", view.BytesPerSecond, 52e3, "eth0 in", "eth0 out"), s.chart("Signal", view.DBm, -80, "wwan0"), frames,
			},
		},
		Workloads: []view.Workload{
			{Kind: topics.UnitWorkload, Name: "camera.service" + x, State: topics.StateCrashLooping, Health: view.Bad, Restarts: new(int64(14)), Fault: &topics.WorkloadFault{Since: before(42), Restarts: 14, ExitCode: new(int64(137)), Cause: "oom-kill" + x}},
			{Kind: topics.ContainerWorkload, Name: "till", Image: "till:4.2" + x, State: topics.StateRunning, Health: view.Good, CPUCores: new(0.21), MemoryBytes: new(int64(3e8))},
		},
		Link:      view.Link{Interface: "wwan0" + x, HeartbeatSeconds: 15, Radios: []topics.Radio{{Interface: "wwan0", Technology: "lte", Operator: "Telia" + x, Connected: true, RSRPDBm: new(-92.0)}}, LastReboot: &view.Incident{Time: before(150), Cause: "Loss of power" + x}},
		Buffer:    &topics.BufferCounts{Produced: 48211, Acked: 48207, Pending: 1, Dropped: 3, DroppedBy: map[topics.DropReason]uint64{topics.DropBufferFull: 3}},
		Inventory: topics.Inventory{Board: "Raspberry Pi 5 Model B" + x, CPUModel: "Cortex-A76", LogicalCores: 4, MemoryBytes: 4 << 30, OSImage: "Debian GNU/Linux 12", Addresses: []string{"192.0.2.7" + x}},
		Assignments: []view.Assignment{{
			Object: s.object().ObjectRef, Health: view.Bad, State: "Failed", Message: "The model does not load" + x,
			Reports: []view.Report{{Source: "default" + x, Phase: "Failed", Generation: 7, Values: map[string]float64{"fps" + x: 24.2}}},
		}},
		Settings:    []view.Setting{{Key: "interval" + x, Value: "15s" + x, From: "file"}, {Key: "broker" + x, From: "EdgeConfig shops"}},
		Certificate: &view.Certificate{Name: s.row(1).Name, Expires: before(-9000), Health: view.Warning},
	}, nil
}

func (s sample) object() view.ObjectRow {
	return view.ObjectRow{
		ObjectRef: view.ObjectRef{Kind: "edgeservice", Namespace: "default", Name: "camera" + s.suffix}, KindName: "EdgeService",
		Health: view.Bad, State: "Halted", Message: "2 devices have failed on revision 7" + s.suffix, Assigned: 24, Ready: 4, Failed: 2, Unknown: 1, Verified: before(0.2),
		Rollout: &view.Rollout{
			Phase: "Halted", Revision: 7, StableRevision: 6, Started: before(50), Wave: 2, Failed: 2,
			Waves: []view.Wave{
				{Target: "1", Size: 1, Sent: 1, Updated: 1, Devices: []string{s.row(4).Name}, Started: before(50), Completed: before(44)},
				{Target: "25%", Size: 5, Sent: 5, Updated: 3, Failed: 2, Devices: []string{s.row(1).Name, s.row(2).Name}, Started: before(44)},
				{Target: "100%", Size: 18},
			},
			Revisions: []view.Revision{{Revision: 6, Time: before(5000), Outcome: "Complete"}, {Revision: 7, Time: before(50), Outcome: "Halted", ChangeCause: "A larger model" + s.suffix}},
		},
	}
}

func (s sample) Objects(context.Context, view.ObjectsFilter) (view.Objects, error) {
	job := view.ObjectRow{ObjectRef: view.ObjectRef{Kind: "job", Namespace: "default", Name: "reindex"}, KindName: "Job", Health: view.Good, State: "Complete", Assigned: 8, Ready: 8}
	v := view.Objects{Status: s.status, Kinds: []string{"edgeservice", "job"}}
	v.Objects, v.Paging = view.Paged([]view.ObjectRow{s.object(), job}, 1)
	return v, nil
}

func (s sample) Object(context.Context, view.ObjectRef, view.ObjectFilter) (view.Object, error) {
	return view.Object{
		Status: s.status, ObjectRow: s.object(), Metrics: []view.Metric{{Name: "fps" + s.suffix, Sum: 96, Min: 21, Mean: 24, Max: 25.5}},
		Devices: []view.ObjectDevice{{Name: s.row(1).Name, Health: view.Bad, State: "Failed", Message: "The model does not load" + s.suffix}, {Name: s.row(4).Name, Health: view.Good, State: "Ready"}},
	}, nil
}

func (s sample) Events(context.Context, view.EventsFilter) (view.Events, error) {
	return view.Events{
		Status: s.status, Events: s.events(), Types: []string{"Rebooted" + s.suffix},
		Alerts: []view.Alert{{Name: "DeviceOffline", Health: view.Bad, Severity: "critical", Device: s.row(0).Name, Summary: "It has not been heard for 10 minutes" + s.suffix, Since: before(32)}},
	}, nil
}

func (s sample) Availability(context.Context, view.AvailabilityFilter) (view.Availability, error) {
	row := view.AvailabilityRow{Name: s.row(0).Name, Devices: 1, Ratio: new(0.9871), UpSeconds: 590000, DownSeconds: 7700, UnknownSeconds: 7100, Outages: 3, DownBy: map[string]float64{"LinkDown": 5800, "BoxOff": 1900}}
	return view.Availability{
		Status: s.status, Period: view.Period{From: before(10080), To: now}, LabelKeys: []string{"site" + s.suffix}, Total: row,
		Rows: []view.AvailabilityRow{row, {Name: s.row(1).Name, Devices: 1, Ratio: new(1.0), UpSeconds: 604800}, {Name: s.row(2).Name, Devices: 1, UnknownSeconds: 604800}},
	}, nil
}

func (s sample) Joining(context.Context, view.JoiningFilter) (view.Joining, error) {
	return view.Joining{
		Status:  s.status,
		Waiting: []view.Waiting{{Name: "raspberrypi-3fa9c2d17b04e655" + s.suffix, Board: "Raspberry Pi 5" + s.suffix, SerialNumber: "10000000a3b2c1d0", Labels: s.row(0).Labels, Since: before(12)}},
		Certificates: []view.Certificate{
			{Name: "broker_default", Expires: before(-9000), Health: view.Warning},
			{Name: s.row(1).Name, Expires: before(-90000), Health: view.Good, Device: true},
		},
	}, nil
}
