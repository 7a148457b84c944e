package hw

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// A Jetson's integrated GPU in `gpus`, from `/sys/class/devfreq` and its thermal zone.
func init() { register[jetsonFinder]("Jetson", 30*time.Second) }

type jetsonFinder struct{}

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
	for _, dir := range entries(h.sysPath("class/devfreq"), "*") {
		node := h.files.text(dir + "/device/of_node/name")
		if slices.Contains(jetsonNodes, node) || filepath.Base(dir) == "gpu-gpc-0" {
			f.load, f.clock = dir+"/device/load", dir+"/cur_freq"
			break
		}
	}
	for _, name := range jetsonLoadFiles {
		if !exists(f.load) && exists(h.sysPath(name)) {
			f.load = h.sysPath(name)
		}
	}
	for _, zone := range thermalZones(h) {
		if strings.HasPrefix(strings.ToLower(zone.kind), "gpu-therm") {
			f.temperature = zone.dir + "/temp"
		}
	}
	return f, f.load != ""
}

// jetsonModel names the chip, or returns "" on another maker's board, whose GPU can be named "gpu" in the device tree too.
func jetsonModel(h *host) string {
	compatible := cmp.Or(h.files.text(h.sysPath("firmware/devicetree/base/compatible")), h.files.text(h.procPath("device-tree/compatible")))
	model := ""
	for name := range strings.FieldsSeq(compatible) {
		if chip, ok := strings.CutPrefix(name, "nvidia,"); ok && strings.HasPrefix(chip, "tegra") {
			model = cmp.Or(jetsonModels[chip], model, "NVIDIA Tegra")
		}
	}
	return model
}

func (jetsonFinder) read(h *host, s *snapshot) error {
	model := jetsonModel(h)
	if model == "" {
		return nil
	}
	// Each file has a collector of its own, so that a file which hangs loses one field and not the whole GPU.
	if f, ok := findJetsonFiles(h); ok {
		s.jetson.model = model
		s.add("Jetson GPU load", jetsonCollector{f.load, (*jetsonGPU).setLoad})
		s.add("Jetson GPU clock", jetsonCollector{f.clock, (*jetsonGPU).setClock})
		s.add("Jetson GPU temperature", jetsonCollector{f.temperature, (*jetsonGPU).setTemperature})
	}
	return nil
}

type jetsonCollector struct {
	path string
	set  func(*jetsonGPU, int64)
}

func (p jetsonCollector) read(h *host, s *snapshot) error {
	n, err := h.files.number(p.path, 10)
	if err != nil {
		return unlessAbsent(err)
	}
	p.set(&s.jetson, n)
	return nil
}

// jetsonGPU is what /sys says of the integrated GPU. It has no model on any other board.
type jetsonGPU struct {
	model                 string
	usagePercent, celsius *float64
	clockHertz            *int64
}

func (g *jetsonGPU) setLoad(perMille int64) {
	if perMille >= 0 {
		g.usagePercent = new(percent(float64(perMille), 1000))
	}
}

func (g *jetsonGPU) setClock(hertz int64) {
	if hertz > 0 {
		g.clockHertz = &hertz
	}
}

func (g *jetsonGPU) setTemperature(milli int64) {
	if c, ok := celsius(milli); ok {
		g.celsius = &c
	}
}

func (g *jetsonGPU) merge(from jetsonGPU) {
	g.model, g.clockHertz = cmp.Or(from.model, g.model), cmp.Or(from.clockHertz, g.clockHertz)
	g.usagePercent, g.celsius = cmp.Or(from.usagePercent, g.usagePercent), cmp.Or(from.celsius, g.celsius)
}

// applyJetson lists the integrated GPU once, taking over NVML's entry for it if there is one.
func (s *snapshot) applyJetson() {
	if s.jetson.model == "" {
		return
	}
	gpu, info := topics.GPU{UUID: jetsonUUID}, topics.GPUInfo{UUID: jetsonUUID, Model: s.jetson.model, SharedMemory: true}
	if i := slices.IndexFunc(s.inventory.GPUs, integrated); i >= 0 { // nvmlCollector fills both lists in step
		info.DriverVersion = s.inventory.GPUs[i].DriverVersion
		// Orin's NVML answers zero for what it does not know, and its memory is the system's.
		n := s.GPUs[i]
		gpu.Celsius, gpu.PowerWatts = nonZero(n.Celsius), nonZero(n.PowerWatts)
		gpu.ClockHertz, gpu.MemoryClockHertz = nonZero(n.ClockHertz), nonZero(n.MemoryClockHertz)
		gpu.ThrottleReasons = n.ThrottleReasons
		if n.Fault != s.GPUFault { // a fault of this GPU, and not of NVML as a whole
			gpu.Fault, info.Fault = n.Fault, n.Fault
		}
		if gpu.UsagePercent = nonZero(n.UsagePercent); gpu.Celsius != nil {
			gpu.UsagePercent = n.UsagePercent // an NVML that gives a temperature gives real usage too, so its zero means idle
		}
		s.GPUs, s.inventory.GPUs = slices.Delete(s.GPUs, i, i+1), slices.Delete(s.inventory.GPUs, i, i+1)
	}
	// What /sys says replaces what NVML said.
	gpu.UsagePercent, gpu.Celsius = cmp.Or(s.jetson.usagePercent, gpu.UsagePercent), cmp.Or(s.jetson.celsius, gpu.Celsius)
	gpu.ClockHertz = cmp.Or(s.jetson.clockHertz, gpu.ClockHertz)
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
