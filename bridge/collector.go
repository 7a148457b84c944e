package bridge

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/internal/protocol/fleet"
)

// fleetCollector counts the fleet at each scrape. A standby has nothing to count.
type fleetCollector struct {
	bridge                                          *bridge
	devices, backlog, dropped, offline, maintenance *prometheus.Desc
}

func newFleetCollector(b *bridge) *fleetCollector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, prometheus.Labels{"fleet": b.settings.fleet})
	}
	return &fleetCollector{
		bridge:      b,
		devices:     describe("outvane_bridge_devices", "Devices in each state.", "state"),
		backlog:     describe("outvane_bridge_backlog_records", "Records that wait on devices, as each last said."),
		dropped:     describe("outvane_bridge_dropped_records", "Records that devices have given up, as each last said."),
		offline:     describe("outvane_device_offline", "1 for a device that has stopped or is lost.", "device", "reason"),
		maintenance: describe("outvane_device_maintenance", "1 for a device with the label "+v1alpha1.MaintenanceLabel+".", "device"),
	}
}

func (c *fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.devices, c.backlog, c.dropped, c.offline, c.maintenance} {
		out <- desc
	}
}

func (c *fleetCollector) Collect(out chan<- prometheus.Metric) {
	t := c.bridge.term.Load()
	if t == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	states := map[string]float64{"ready": 0, "not_ready": 0, "stopped": 0, "lost": 0, "unknown": 0}
	var backlog, dropped float64
	for d := range t.Devices() {
		states[stateOf(d)]++
		backlog, dropped = backlog+float64(d.Buffer.Pending), dropped+float64(d.Buffer.Dropped)
		switch d.Liveness {
		case fleet.Stopped:
			gauge(c.offline, 1, d.Name, v1alpha1.ReasonAgentStopped)
		case fleet.Lost:
			gauge(c.offline, 1, d.Name, v1alpha1.ReasonLinkLost)
		}
		if t.inMaintenance(d.Name) {
			gauge(c.maintenance, 1, d.Name)
		}
	}
	for state, count := range states {
		gauge(c.devices, count, state)
	}
	gauge(c.backlog, backlog)
	gauge(c.dropped, dropped)
}

func stateOf(d fleet.Device) string {
	switch {
	case d.Liveness == fleet.Stopped:
		return "stopped"
	case d.Liveness == fleet.Lost:
		return "lost"
	case d.Liveness != fleet.Online:
		return "unknown"
	}
	switch devices.Ready(d).Status {
	case metav1.ConditionTrue:
		return "ready"
	case metav1.ConditionFalse:
		return "not_ready"
	}
	return "unknown"
}

func (t *term) inMaintenance(name string) bool {
	if t.devices == nil {
		return false
	}
	object := t.devices.Get(name)
	if object == nil {
		return false
	}
	value, labelled := object.Labels[v1alpha1.MaintenanceLabel]
	return labelled && value != "false"
}
