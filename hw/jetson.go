package hw

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/outvane/outvane/topics"
)

// jetsonUUID names the integrated GPU, whether or not NVML also knows it.
const jetsonUUID = "tegra"

// The names that a Jetson's GPU has in the device tree.
var jetsonNodes = []string{"gpu", "gv11b", "gp10b", "ga10b", "gb10b"}

var jetsonModels = map[string]string{
	"tegra210": "NVIDIA Tegra X1",
	"tegra186": "NVIDIA Tegra X2",
	"tegra194": "NVIDIA Xavier",
	"tegra234": "NVIDIA Orin",
	"tegra264": "NVIDIA Thor",
}

// Where the load is when the GPU has no devfreq entry.
var jetsonLoadFiles = []string{
	"devices/gpu.0/load",
	"devices/platform/gpu.0/load",
	"devices/platform/bus@0/17000000.gpu/load",
}

// jetsonFiles are the paths of a GPU's readings. Any may be empty.
type jetsonFiles struct{ load, clock, temperature string }

func findJetsonFiles(h *host) (f jetsonFiles, ok bool) {
	for _, dir := range entries(h.sys("class/devfreq"), "*") {
		node := h.files.text(dir + "/device/of_node/name")
		if slices.Contains(jetsonNodes, node) || filepath.Base(dir) == "gpu-gpc-0" {
			f.load, f.clock = dir+"/device/load", dir+"/cur_freq"
			break
		}
	}
	for _, name := range jetsonLoadFiles {
		if !exists(f.load) && exists(h.sys(name)) {
			f.load = h.sys(name)
		}
	}
	for _, zone := range thermalZones(h) {
		if strings.HasPrefix(strings.ToLower(zone.kind), "gpu-therm") {
			f.temperature = zone.dir + "/temp"
		}
	}
	return f, f.load != ""
}

// jetsonModel names the chip, or returns "" on another maker's board, whose GPU's node can be "gpu" too.
func jetsonModel(h *host) string {
	compatible := cmp.Or(h.files.text(h.sys("firmware/devicetree/base/compatible")), h.files.text(h.proc("device-tree/compatible")))
	model := ""
	for name := range strings.FieldsSeq(compatible) {
		if chip, ok := strings.CutPrefix(name, "nvidia,"); ok && strings.HasPrefix(chip, "tegra") {
			model = cmp.Or(jetsonModels[chip], model, "NVIDIA Tegra")
		}
	}
	return model
}

func findJetson(h *host) ([]namedProbe, error) {
	model := jetsonModel(h)
	if model == "" {
		return nil, nil
	}
	f, ok := findJetsonFiles(h)
	if !ok {
		return nil, nil
	}
	// The first probe does no I/O, so that a file which hangs costs one field and never the GPU.
	return []namedProbe{
		{"Jetson GPU", func() (result, error) {
			return func(s *snapshot) { s.addJetson(model) }, nil
		}},
		{"Jetson GPU load", jetsonProbe(h, f.load, func(g *topics.GPU, perMille int64) {
			if perMille >= 0 {
				g.UsagePercent = new(percent(float64(perMille), 1000))
			}
		})},
		{"Jetson GPU clock", jetsonProbe(h, f.clock, func(g *topics.GPU, hertz int64) {
			if hertz > 0 {
				g.ClockHertz = &hertz
			}
		})},
		{"Jetson GPU temperature", jetsonProbe(h, f.temperature, func(g *topics.GPU, milli int64) {
			if c, ok := celsius(milli); ok {
				g.Celsius = &c
			}
		})},
	}, nil
}

// jetsonProbe reads one field, which replaces what NVML said of it.
func jetsonProbe(h *host, path string, set func(*topics.GPU, int64)) probe {
	return func() (result, error) {
		n, err := h.files.number(path, 10)
		if asleep(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return func(s *snapshot) {
			for i := range s.GPUs {
				if s.GPUs[i].UUID == jetsonUUID {
					set(&s.GPUs[i], n)
				}
			}
		}, nil
	}
}

// addJetson lists the integrated GPU once, taking over NVML's entry for it if there is one.
func (s *snapshot) addJetson(model string) {
	gpu, info := topics.GPU{UUID: jetsonUUID}, topics.GPUInfo{UUID: jetsonUUID, Model: model, SharedMemory: true}
	if i := slices.IndexFunc(s.inventory.GPUs, integrated); i >= 0 { // nvmlProbe fills both lists in step
		info.DriverVersion = s.inventory.GPUs[i].DriverVersion
		// Orin's NVML answers zero for what it does not know, and its memory is the system's.
		n := s.GPUs[i]
		gpu.Celsius, gpu.PowerWatts = nonZero(n.Celsius), nonZero(n.PowerWatts)
		gpu.ClockHertz, gpu.MemoryClockHertz = nonZero(n.ClockHertz), nonZero(n.MemoryClockHertz)
		gpu.ThrottleReasons = n.ThrottleReasons
		if n.Fault != s.GPUFault { // the GPU's own
			gpu.Fault, info.Fault = n.Fault, n.Fault
		}
		if gpu.UsagePercent = nonZero(n.UsagePercent); gpu.Celsius != nil {
			gpu.UsagePercent = n.UsagePercent // this NVML measures, so its zero means idle
		}
		s.GPUs, s.inventory.GPUs = slices.Delete(s.GPUs, i, i+1), slices.Delete(s.inventory.GPUs, i, i+1)
	}
	if len(s.GPUs) == 0 { // with no card beside it, a Jetson works without NVML
		s.GPUFault = ""
	}
	s.GPUs, s.inventory.GPUs = append(s.GPUs, gpu), append(s.inventory.GPUs, info)
}

func integrated(g topics.GPUInfo) bool {
	return slices.ContainsFunc([]string{"nvgpu", "Tegra", "Xavier", "Orin", "Thor"}, func(word string) bool {
		return strings.Contains(g.Model, word)
	})
}

func nonZero[T int64 | float64](v *T) *T {
	if v == nil || *v == 0 {
		return nil
	}
	return v
}
