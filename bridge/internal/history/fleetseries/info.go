package fleetseries

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/history/series"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/topics"
)

// maxInfoLabels leaves room for the name, fleet, device and labels_omitted within the 30 that VictoriaMetrics allows.
const maxInfoLabels = 26

// infoSource is what a device's info series are made from. Both values are immutable, so comparing pointers detects a change.
type infoSource struct {
	object *v1alpha1.EdgeDevice
	state  *topics.State
}

func (d *device) infoPoints(s infoSource) (points []series.Point) {
	state, labels := s.state, map[string]string{}
	switch {
	case s == infoSource{}:
		return nil
	case s.object != nil:
		maps.Copy(labels, s.object.Labels)
		delete(labels, v1alpha1.FleetLabel)
		if state == nil {
			state = stateFromStatus(&s.object.Status)
		}
	default:
		for key, value := range state.Labels {
			labels[v1alpha1.DeviceLabelPrefix+key] = value
		}
	}
	info := slices.DeleteFunc(append(nameLabels(labels), inventoryLabels(state)...), func(l series.Label) bool { return l.Value == "" })
	if over := len(info) - maxInfoLabels; over > 0 {
		info = append(info[:maxInfoLabels], series.Label{Name: "labels_omitted", Value: strconv.Itoa(over)})
	}
	points = append(points, d.point(&infoMetric, info...))
	for i, p := range state.Inventory.Packages {
		if p.Version != "" && !slices.Contains(state.Inventory.Packages[:i], p) {
			points = append(points, d.point(&packageMetric, series.Label{Name: "package", Value: p.Name}, series.Label{Name: "version", Value: p.Version}))
		}
	}
	for i := range points {
		points[i].Value = 1
	}
	return points
}

// nameLabels gives each label a unique Prometheus name. Outvane's labels are named first, then the operator's,
// and the device's last, so that a device cannot take a name from the other two.
func nameLabels(labels map[string]string) (named []series.Label) {
	const ours = "outvane.dev/"
	rank := func(key string) int {
		switch {
		case strings.HasPrefix(key, ours):
			return 0
		case strings.HasPrefix(key, v1alpha1.DeviceLabelPrefix):
			return 2
		}
		return 1
	}
	taken := map[string]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(labels), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		name := availability.LabelName(key)
		if taken[name] || strings.HasPrefix(name, availability.LabelName(ours)) {
			name = availability.FullLabelName(key)
		}
		for base, n := name, 2; taken[name]; n++ {
			name = fmt.Sprintf("%s_conflict%d", base, n)
		}
		taken[name], named = true, append(named, series.Label{Name: name, Value: labels[key]})
	}
	return named
}

// inventoryLabels leaves out what changes with each boot or lease, since every change makes a new series.
func inventoryLabels(state *topics.State) []series.Label {
	i := &state.Inventory
	return []series.Label{
		{Name: "agent_version", Value: state.AgentVersion},
		{Name: "board", Value: i.Board},
		{Name: "os_image", Value: i.OSImage},
		{Name: "kernel_version", Value: i.KernelVersion},
		{Name: "architecture", Value: i.Architecture},
		{Name: "hostname", Value: i.Hostname},
		{Name: "serial_number", Value: i.SerialNumber},
		{Name: "firmware", Value: i.Firmware},
		{Name: "cpu_model", Value: i.CPUModel},
		{Name: "container_runtime_version", Value: i.ContainerRuntimeVersion},
	}
}

// stateFromStatus rebuilds a state from an EdgeDevice's status, for when neither this bridge nor the broker has one.
func stateFromStatus(status *v1alpha1.EdgeDeviceStatus) *topics.State {
	node := status.NodeInfo
	state := &topics.State{AgentVersion: status.AgentVersion, Inventory: topics.Inventory{
		Board: status.Board, CPUModel: status.CPUModel, OSImage: node.OSImage, KernelVersion: node.KernelVersion,
		Architecture: node.Architecture, ContainerRuntimeVersion: node.ContainerRuntimeVersion,
	}}
	for _, address := range status.Addresses {
		if address.Type == corev1.NodeHostName {
			state.Inventory.Hostname = address.Address
		}
	}
	return state
}
