package hw

import (
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/cpu"
)

// processorProbe reads cpuinfo, which can wake every core, only when the set
// of online cores changes, as it does with a Jetson's power mode.
func processorProbe(h *host) probe {
	var known bool
	var knownOnline string
	return func() (result, error) {
		online := h.files.text(h.sys("devices/system/cpu/online"))
		if known && online == knownOnline {
			return nil, nil
		}
		cores, err := cpu.CountsWithContext(h.env, true)
		if err != nil {
			return nil, err
		}
		model, err := cpuModel(h)
		known, knownOnline = true, online
		return func(s *snapshot) { s.inventory.LogicalCores, s.inventory.CPUModel = int64(cores), model }, err
	}
}

// cpuModel names each kind of core once: Cortex-A55 + Cortex-A76.
func cpuModel(h *host) (_ string, err error) {
	defer recoverInto(&err) // gopsutil panics on an empty core_id, which must not cost the count
	cores, err := cpu.InfoWithContext(h.env)
	var models []string
	for _, c := range cores {
		model := strings.Join(strings.Fields(c.ModelName), " ")
		if model == "" || model == "Undefined" {
			model = strings.TrimSpace(c.VendorID + " " + c.Model)
		}
		if model != "" && !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return clean(strings.Join(models, " + ")), err
}
