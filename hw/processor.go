package hw

import (
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
)

// The inventory's `cpuModel` and `logicalCores`, from `/proc/cpuinfo`. Mixed cores read `Cortex-A55 + Cortex-A76`.
func init() { register[processorCollector]("processor", 30*time.Second) }

type processorCollector struct {
	known         bool
	online, model string
	cores         int
}

// read opens cpuinfo, which can wake every core, only when the set of online
// cores changes, as it does with a Jetson's power mode.
func (p *processorCollector) read(h *host, s *snapshot) (err error) {
	if online := h.files.text(h.sys("devices/system/cpu/online")); !p.known || online != p.online {
		var cores int
		if cores, err = cpu.CountsWithContext(h.env, true); err != nil {
			return err
		}
		p.known, p.online, p.cores = true, online, cores
		p.model, err = cpuModel(h)
	}
	s.inventory.LogicalCores, s.inventory.CPUModel = int64(p.cores), p.model
	return err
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
