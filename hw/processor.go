package hw

import (
	"cmp"
	"os"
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
	if online := h.files.text(h.sysPath("devices/system/cpu/online")); !p.known || online != p.online {
		var cores int
		if cores, err = cpu.CountsWithContext(h.gopsutilCtx, true); err != nil {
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
	defer recoverInto(&err) // gopsutil panics on an empty core_id, which must not lose the count of cores
	cpuinfo, _ := os.ReadFile(h.procPath("cpuinfo"))
	if model := otherCPUModel(string(cpuinfo)); model != "" {
		return model, nil
	}
	cores, err := cpu.InfoWithContext(h.gopsutilCtx)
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

// armParts names, by "CPU part", the cores designed by ARM that are found on boards with old kernels.
var armParts = map[string]string{
	"0x926": "ARM926", "0xb02": "ARM11 MPCore", "0xb36": "ARM1136", "0xb76": "ARM1176",
	"0xc05": "Cortex-A5", "0xc07": "Cortex-A7", "0xc08": "Cortex-A8", "0xc09": "Cortex-A9",
	"0xc0d": "Cortex-A17", "0xc0e": "Cortex-A17", "0xc0f": "Cortex-A15",
	"0xd03": "Cortex-A53", "0xd04": "Cortex-A35", "0xd05": "Cortex-A55", "0xd07": "Cortex-A57",
	"0xd08": "Cortex-A72", "0xd09": "Cortex-A73", "0xd0a": "Cortex-A75", "0xd0b": "Cortex-A76",
}

// otherCPUModel reads the formats that gopsutil cannot: MIPS's, RISC-V's, and that of old ARM kernels,
// whose line "Processor" gopsutil mistakes for an extra core. It returns "" for any other format.
func otherCPUModel(cpuinfo string) string {
	processor := firstValue(cpuinfo, "Processor")
	var cores []string
	if processor != "" && firstValue(cpuinfo, "CPU implementer") == "0x41" {
		for _, part := range cpuinfoValues(cpuinfo, "CPU part") {
			if name := armParts[part]; name != "" && !slices.Contains(cores, name) {
				cores = append(cores, name)
			}
		}
	}
	return cmp.Or(strings.Join(cores, " + "), processor, firstValue(cpuinfo, "cpu model"), firstValue(cpuinfo, "uarch"))
}

// cpuinfoValues returns the value of each line "key : value" with this key.
func cpuinfoValues(cpuinfo, key string) (list []string) {
	for line := range strings.Lines(cpuinfo) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			list = append(list, clean(value))
		}
	}
	return list
}

func firstValue(cpuinfo, key string) string { return cmp.Or(cpuinfoValues(cpuinfo, key)...) }
