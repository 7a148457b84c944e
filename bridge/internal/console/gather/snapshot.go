package gather

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

const (
	minSnapshotAge, maxSnapshotAge = time.Second, 5 * time.Second
	maxReasonBytes                 = 300
	// simulatedOS is the operating system that outvane simulate gives its devices.
	simulatedOS = "Simulated"
)

// snapshot is the fleet at one moment. All readers share it, and none changes it.
type snapshot struct {
	Term
	leads, hears      bool
	verified, expires time.Time
	// devices are sorted by name, and objects have the worst first.
	devices     []*device
	objects     []*object
	unreadKinds []string
	totals      view.Totals
	labels      []view.Label
	// certificates has the first to end first.
	certificates []view.Certificate
	// attention is that of the devices and the objects.
	attention []view.Attention
}

// device is a row, and the little else that a list needs. It holds on to no sample.
type device struct {
	view.DeviceRow
	// cause is the same for devices whose reasons differ only in detail.
	cause             string
	online            bool
	maintenance       bool
	certificateExpiry time.Time
}

func (d *device) health() view.Health {
	return map[view.DeviceState]view.Health{
		view.Ready: view.Good, view.Degraded: view.Warning, view.NotReady: view.Bad, view.Offline: view.Bad, view.StateUnknown: view.Unknown,
	}[d.State]
}

// snapshot makes a new one at once if the bridge has lost its broker or its lead.
func (s *Source) snapshot() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	term, leads := s.o.Term()
	hears := leads && term.Fleet.BrokerReachable()
	if old := s.latest; old != nil && old.Term == term && old.hears == hears && start.Before(old.expires) {
		return old
	}
	now := &snapshot{Term: term, leads: leads, hears: hears, totals: view.Totals{ByState: map[view.DeviceState]int{}}}
	if leads {
		now.verified, _ = term.Fleet.Verified()
		for d := range term.Fleet.Devices() { // it locks the fleet for one device at a time
			now.devices = append(now.devices, newDevice(term.facts(s.o.Fleet, d)))
		}
		now.readObjects(start)
		now.count()
		now.certificates = now.listCertificates(start)
		now.attention = slices.Concat(deviceAttention(now.devices, hears), objectAttention(now.objects), certificateAttention(now.certificates))
	}
	now.expires = time.Now().Add(min(max(costFactor*time.Since(start), minSnapshotAge), maxSnapshotAge))
	s.latest = now
	s.release.Reset(2 * maxSnapshotAge)
	return now
}

func (s *snapshot) device(name string) *device {
	if i, found := slices.BinarySearchFunc(s.devices, name, func(d *device, name string) int { return strings.Compare(d.Name, name) }); found {
		return s.devices[i]
	}
	return nil
}

func (s *snapshot) count() {
	values := map[string]map[string]int{}
	for _, d := range s.devices {
		s.totals.Devices++
		s.totals.ByState[d.State]++
		if d.Backlog != nil {
			s.totals.Backlog += *d.Backlog
		}
		if d.Simulated {
			s.totals.Simulated++
		}
		for key, value := range d.Labels {
			if values[key] == nil {
				values[key] = map[string]int{}
			}
			values[key][value]++
		}
	}
	// A key with a value for each device, such as a serial number, must not crowd out the site.
	keys := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(len(values[a])-len(values[b]), strings.Compare(a, b)) })
	room := view.MaxLabels
	for _, key := range keys {
		label := view.Label{Key: key}
		kept, _ := first(slices.Sorted(maps.Keys(values[key])), room)
		for _, value := range kept {
			label.Values = append(label.Values, view.LabelValue{Value: value, Devices: values[key][value]})
		}
		if room -= len(kept); len(kept) > 0 {
			s.labels = append(s.labels, label)
		}
	}
	slices.SortFunc(s.labels, func(a, b view.Label) int { return strings.Compare(a.Key, b.Key) })
}

// facts are all that the bridge has on a device.
type facts struct {
	fleet.Device
	// judged is its liveness on current evidence.
	judged fleet.Liveness
	// state is never nil: for a device that this bridge has not heard, it is what is remembered.
	state *topics.State
	// object is never nil either, and has no name without an EdgeDevice.
	object *v1alpha1.EdgeDevice
}

var noObject = &v1alpha1.EdgeDevice{}

func (t Term) facts(fleetName string, d fleet.Device) facts {
	f := facts{Device: d, judged: t.Fleet.Judge(d.Name), state: d.State, object: noObject}
	if t.Devices != nil {
		if object := t.Devices.Get(d.Name); object != nil && placement.FleetOf(object) == fleetName {
			f.object = object
		}
	}
	if f.state == nil {
		f.state = t.Known.State(d.Name)
	}
	if status := &f.object.Status; f.state == nil {
		f.state = &topics.State{AgentVersion: status.AgentVersion, Inventory: topics.Inventory{
			Board: status.Board, CPUModel: status.CPUModel, OSImage: status.NodeInfo.OSImage, KernelVersion: status.NodeInfo.KernelVersion,
			Architecture: status.NodeInfo.Architecture,
		}}
		if status.HeartbeatPeriod != nil {
			f.state.HeartbeatSeconds = status.HeartbeatPeriod.Seconds()
		}
	}
	return f
}

// since returns when a condition took a status, if the EdgeDevice has that status too.
func (f facts) since(conditionType, status string) time.Time {
	if c := meta.FindStatusCondition(f.object.Status.Conditions, conditionType); c != nil && string(c.Status) == status {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

// labels are the EdgeDevice's, or with none the device's own word. A key is short unless the operator has taken that.
func (f facts) labels() map[string]string {
	if f.object == noObject {
		return f.state.Labels
	}
	labels := make(map[string]string, len(f.object.Labels))
	for key, value := range f.object.Labels {
		short := strings.TrimPrefix(key, v1alpha1.DeviceLabelPrefix)
		if _, taken := f.object.Labels[short]; taken {
			short = key
		}
		labels[short] = value
	}
	delete(labels, v1alpha1.FleetLabel)
	return labels
}

func newDevice(f facts) *device {
	status := &f.object.Status
	maintenance, labelled := f.object.Labels[v1alpha1.MaintenanceLabel]
	d := &device{
		DeviceRow: view.DeviceRow{
			Name: f.Name, Labels: f.labels(), Simulated: f.state.Inventory.OSImage == simulatedOS,
			AgentVersion: f.state.AgentVersion, LastSeen: f.LastSeen,
		},
		online: f.judged == fleet.Online, maintenance: labelled && maintenance != "false", certificateExpiry: f.state.CertificateExpiry,
	}
	if d.LastSeen.IsZero() && status.LastSeenTime != nil {
		d.LastSeen = status.LastSeenTime.Time
	}
	if f.State == nil && status.CertificateExpiry != nil {
		d.certificateExpiry = status.CertificateExpiry.Time
	}
	if d.online && f.Sample != nil {
		u := show.UsageOf(f.Sample)
		d.CPUPercent, d.MemoryPercent, d.DiskPercent, d.Celsius = reading(u.CPU), reading(u.Memory), reading(u.Disk), reading(u.Celsius)
		d.Backlog = new(f.Buffer.Pending)
	}
	d.judge(f)
	d.Reason = input.Line(cmp.Or(d.Reason, d.cause), maxReasonBytes)
	return d
}

func reading(value float32) *float64 {
	if !view.Value(value).Known() {
		return nil
	}
	return new(math.Round(10*float64(value)) / 10)
}

func (d *device) judge(f facts) {
	ready := devices.Ready(f.Device)
	switch {
	case f.judged == fleet.Stopped:
		d.State, d.cause, d.Since = view.Offline, "Its agent was stopped", d.LastSeen
	case f.judged == fleet.Lost && d.LastSeen.IsZero() && f.state.AgentVersion == "":
		d.State, d.cause = view.Offline, "It has never been heard"
	case f.judged == fleet.Lost:
		d.State, d.cause, d.Since = view.Offline, "Its connection broke, or it fell silent", d.LastSeen
	case f.Duplicate:
		d.State, d.cause, d.Reason = view.NotReady, "Two agents use one name", fleet.DuplicateMessage
	case !d.online && f.Liveness.Offline():
		d.State, d.cause = view.StateUnknown, "It was offline when the bridge could last tell"
	case !d.online && d.LastSeen.IsZero():
		d.State, d.cause = view.StateUnknown, "This bridge has not heard it yet"
	case !d.online:
		d.State, d.cause = view.StateUnknown, "The bridge cannot tell whether it is online"
	case ready.Status == metav1.ConditionFalse:
		d.State, d.cause, d.Reason, d.Since = view.NotReady, "Its agent says so", ready.Message, f.since(topics.Ready, "False")
	case ready.Status != metav1.ConditionTrue:
		d.State, d.cause = view.StateUnknown, cmp.Or(ready.Message, "It has connected, and not yet said how it is")
	default:
		d.State, d.Since = view.Ready, f.since(topics.Ready, "True")
		var types, reasons []string
		for _, c := range f.state.Conditions {
			if !c.Healthy() {
				reason := show.Join(": ", c.Type, cmp.Or(c.Message, c.Reason))
				if (c.Type == topics.ContainerFailed || c.Type == topics.UnitFailed) && c.Message != "" && !c.Unknown {
					reason = c.Message // it says what has failed
				}
				types, reasons = append(types, c.Type), append(reasons, reason)
				if since := f.since(c.Type, c.Value()); d.State == view.Ready || d.Since.IsZero() || !since.IsZero() && since.Before(d.Since) {
					d.State, d.Since = view.Degraded, since // that of its oldest fault
				}
			}
		}
		d.cause, d.Reason = input.Line(strings.Join(types, ", "), maxReasonBytes), strings.Join(reasons, "; ")
	}
}
