package gather

import (
	"cmp"
	"math"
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

// facts are all that the bridge knows about a device.
type facts struct {
	fleet.Device
	// judged is the device's liveness on current evidence.
	judged fleet.Liveness
	// state is never nil. For a device that this bridge has not heard, it comes from the known devices or from the EdgeDevice's status.
	state *topics.State
	// object is never nil either: it is noObject if there is no EdgeDevice.
	object *v1alpha1.EdgeDevice
}

var noObject = &v1alpha1.EdgeDevice{}

func (t Term) facts(fleetName string, d fleet.Device) facts {
	f := facts{Device: d, judged: t.Fleet.LivenessOf(d.Name), state: d.State, object: noObject}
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

// since returns a condition's last transition time in the EdgeDevice, or zero if the condition has another status there.
func (f facts) since(conditionType, status string) time.Time {
	if c := meta.FindStatusCondition(f.object.Status.Conditions, conditionType); c != nil && string(c.Status) == status {
		return c.LastTransitionTime.Time
	}
	return time.Time{}
}

// labels returns the EdgeDevice's labels or, without an EdgeDevice, those that the device reports.
// A key loses its DeviceLabelPrefix, unless the operator has set a label with that short key.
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
	d.setState(f)
	d.Reason = input.Line(cmp.Or(d.Reason, d.cause), maxReasonBytes)
	return d
}

func reading(value float32) *float64 {
	if !view.Value(value).Known() {
		return nil
	}
	return new(math.Round(10*float64(value)) / 10)
}

func (d *device) setState(f facts) {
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
		d.State, d.cause = view.StateUnknown, "It was offline when its state was last known"
	case !d.online && d.LastSeen.IsZero():
		d.State, d.cause = view.StateUnknown, "This bridge has not heard it yet"
	case !d.online:
		d.State, d.cause = view.StateUnknown, "The bridge cannot tell whether it is online"
	case ready.Status == metav1.ConditionFalse:
		d.State, d.cause, d.Reason, d.Since = view.NotReady, "Its agent reports that it is not ready", ready.Message, f.since(topics.Ready, "False")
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
					d.State, d.Since = view.Degraded, since // the start of its oldest fault
				}
			}
		}
		d.cause, d.Reason = input.Line(strings.Join(types, ", "), maxReasonBytes), strings.Join(reasons, "; ")
	}
}
