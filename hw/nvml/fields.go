//go:build cgo

package nvml

import (
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/outvane/outvane/topics"
)

// fields has a line for each reading. The first of its queries that the driver
// has and supports gives the value; with none, the reading is absent.
var fields = [][]query{
	{newQuery("nvmlDeviceGetUtilizationRates", nvml.Device.GetUtilizationRates, setUsage)},
	{
		newQuery("nvmlDeviceGetMemoryInfo_v2", nvml.Device.GetMemoryInfo_v2, func(g *topics.GPU, m nvml.Memory_v2) { setMemory(g, m.Total, m.Used) }),
		newQuery("nvmlDeviceGetMemoryInfo", nvml.Device.GetMemoryInfo, setOldMemory),
	},
	{
		newQuery("nvmlDeviceGetTemperatureV", temperature, func(g *topics.GPU, t nvml.Temperature) { g.Celsius = new(float64(t.Temperature)) }),
		newQuery("nvmlDeviceGetTemperature", oldTemperature, func(g *topics.GPU, t uint32) { g.Celsius = new(float64(t)) }),
	},
	{newQuery("nvmlDeviceGetPowerUsage", nvml.Device.GetPowerUsage, setPower)},
	{newQuery("nvmlDeviceGetClockInfo", clock(nvml.CLOCK_GRAPHICS), func(g *topics.GPU, mhz uint32) { g.ClockHertz = hertz(mhz) })},
	{newQuery("nvmlDeviceGetClockInfo", clock(nvml.CLOCK_MEM), func(g *topics.GPU, mhz uint32) { g.MemoryClockHertz = hertz(mhz) })},
	{
		newQuery("nvmlDeviceGetCurrentClocksEventReasons", nvml.Device.GetCurrentClocksEventReasons, setThrottleReasons),
		newQuery("nvmlDeviceGetCurrentClocksThrottleReasons", nvml.Device.GetCurrentClocksThrottleReasons, setThrottleReasons),
	},
	{newQuery("nvmlDeviceGetTotalEccErrors", ecc(nvml.MEMORY_ERROR_TYPE_CORRECTED), func(g *topics.GPU, n uint64) { g.CorrectedECCErrors = count(n) })},
	{newQuery("nvmlDeviceGetTotalEccErrors", ecc(nvml.MEMORY_ERROR_TYPE_UNCORRECTED), func(g *topics.GPU, n uint64) { g.UncorrectedECCErrors = count(n) })},
}

// A query is one call of the C function named symbol.
type query struct {
	symbol string
	read   func(nvml.Device, *topics.GPU) nvml.Return
}

func newQuery[T any](symbol string, get func(nvml.Device) (T, nvml.Return), set func(*topics.GPU, T)) query {
	return query{symbol, func(d nvml.Device, g *topics.GPU) nvml.Return {
		v, ret := get(d)
		if ret == nvml.SUCCESS {
			set(g, v)
		}
		return ret
	}}
}

func temperature(d nvml.Device) (nvml.Temperature, nvml.Return) { return d.GetTemperatureV().V1() }
func oldTemperature(d nvml.Device) (uint32, nvml.Return) {
	return d.GetTemperature(nvml.TEMPERATURE_GPU)
}

func clock(kind nvml.ClockType) func(nvml.Device) (uint32, nvml.Return) {
	return func(d nvml.Device) (uint32, nvml.Return) { return d.GetClockInfo(kind) }
}

// ecc counts since the driver loaded, so that a repaired GPU starts clean.
func ecc(kind nvml.MemoryErrorType) func(nvml.Device) (uint64, nvml.Return) {
	return func(d nvml.Device) (uint64, nvml.Return) { return d.GetTotalEccErrors(kind, nvml.VOLATILE_ECC) }
}

func setUsage(g *topics.GPU, u nvml.Utilization) {
	if u.Gpu <= 100 {
		g.UsagePercent = new(float64(u.Gpu))
	}
}

func setMemory(g *topics.GPU, total, used uint64) {
	if total > 0 {
		g.MemoryTotalBytes, g.MemoryUsedBytes = count(total), count(used)
	}
}

// setOldMemory is for drivers before 510, which cannot tell what they reserve from what programs use.
func setOldMemory(g *topics.GPU, m nvml.Memory) {
	if setMemory(g, m.Total, m.Used); g.MemoryUsedBytes != nil {
		g.ReservedCountsAsUsed = new(true)
	}
}

func setPower(g *topics.GPU, milliwatts uint32) {
	g.PowerWatts = new(math.Round(float64(milliwatts)/100) / 10)
}

// The reasons that count as throttling. Being idle, or set to a low clock, does not.
var throttleReasons = []struct {
	bit  uint64
	name string
}{
	{nvml.ClocksThrottleReasonHwPowerBrakeSlowdown, "HwPowerBrakeSlowdown"},
	{nvml.ClocksThrottleReasonHwSlowdown, "HwSlowdown"},
	{nvml.ClocksThrottleReasonHwThermalSlowdown, "HwThermalSlowdown"},
	{nvml.ClocksEventReasonSwPowerCap, "SwPowerCap"},
	{nvml.ClocksEventReasonSwThermalSlowdown, "SwThermalSlowdown"},
}

func setThrottleReasons(g *topics.GPU, bits uint64) {
	for _, reason := range throttleReasons {
		if bits&reason.bit != 0 {
			g.ThrottleReasons = append(g.ThrottleReasons, reason.name)
		}
	}
}

func hertz(megahertz uint32) *int64 { return new(int64(megahertz) * 1_000_000) }

// count returns nil for a value with all bits set, which is how NVML says "not available".
func count(n uint64) *int64 {
	if n > math.MaxInt64 {
		return nil
	}
	return new(int64(n))
}
