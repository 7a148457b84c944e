package simulate

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/outvane/outvane/internal/version"
	"github.com/outvane/outvane/topics"
)

// Board is the hardware that a device pretends to have.
type Board struct {
	Model, Architecture string
	Cores, MemoryGiB    int64
	GPU                 string // its model, or empty
}

// Boards are three common kinds of device.
var Boards = []Board{
	{Model: "Simulated Raspberry Pi 4", Architecture: "arm64", Cores: 4, MemoryGiB: 4},
	{Model: "Simulated Jetson Orin Nano", Architecture: "arm64", Cores: 6, MemoryGiB: 8, GPU: "Simulated Orin"},
	{Model: "Simulated x86 box", Architecture: "amd64", Cores: 8, MemoryGiB: 16},
}

const storageBytes = 64 << 30

// hardware invents readings that follow a random walk, in samples about the size of a real board's.
type hardware struct {
	Board
	boot time.Time
	load float64 // from 0 to 1
}

func newHardware(b Board) hardware {
	return hardware{Board: b, boot: time.Now().Add(-rand.N(1000 * time.Hour)), load: 0.1 + 0.5*rand.Float64()}
}

func (b Board) state(name string, labels map[string]string, underPressure bool) topics.State {
	s := topics.State{
		AgentVersion: version.String(), Labels: labels, StorageMount: "/",
		Inventory: topics.Inventory{
			Hostname: name, OperatingSystem: "linux", OSImage: "Simulated", Architecture: b.Architecture,
			Board: b.Model, LogicalCores: b.Cores, MemoryBytes: b.MemoryGiB << 30,
		},
		Capacity:   topics.Resources{CPUCores: b.Cores, MemoryBytes: b.MemoryGiB << 30, StorageBytes: storageBytes},
		Conditions: []topics.Condition{{Type: topics.Ready, Status: true, Reason: topics.EdgeReady}},
	}
	for _, condition := range []string{topics.MemoryPressure, topics.DiskPressure, topics.PIDPressure, topics.ThermalPressure, topics.BufferPressure} {
		s.Conditions = append(s.Conditions, topics.Condition{Type: condition, Status: underPressure && condition == topics.MemoryPressure, Reason: "Simulated"})
	}
	if b.GPU != "" {
		s.Inventory.GPUs = []topics.GPUInfo{{UUID: "simulated", Model: b.GPU, SharedMemory: true}}
		s.Capacity.Extended = map[string]int64{topics.ResourceGPU: 1}
	}
	s.Allocatable = s.Capacity
	s.Allocatable.MemoryBytes -= 100 << 20
	return s
}

func (h *hardware) sample() topics.Sample {
	h.load = min(max(h.load+0.05*rand.NormFloat64(), 0.02), 0.95)
	about := func(scale float64) float64 { return math.Round(10*scale*h.load*(0.95+0.1*rand.Float64())) / 10 }
	memory, used, cores := h.MemoryGiB<<30, int64(storageBytes/4), float64(h.Cores)
	s := topics.Sample{Conditions: []string{topics.Ready}, Readings: topics.Readings{
		UptimeSeconds: new(math.Round(time.Since(h.boot).Seconds())),
		CPU:           &topics.CPU{UsagePercent: about(100), IOWaitPercent: about(2)},
		Load:          &topics.Load{Avg1: about(cores), Avg5: about(cores), Avg15: about(cores)},
		Memory:        &topics.Memory{TotalBytes: memory, AvailableBytes: memory*3/4 - int64(about(float64(memory)/4))},
		PIDs:          &topics.PIDs{Used: 200 + int64(about(100)), Limit: 32768},
		Filesystems: []topics.Filesystem{{
			Mount: "/", TotalBytes: storageBytes, UsedBytes: used, AvailableBytes: storageBytes - used,
			Inodes: &topics.Inodes{Total: 4 << 20, Free: 3 << 20},
		}},
		Disks:        []topics.Disk{{Name: "mmcblk0", ReadBytesPerSecond: about(2e4), WriteBytesPerSecond: about(8e4), BusyPercent: about(5)}},
		Networks:     []topics.Network{{Name: "eth0", ReceiveBytesPerSecond: about(3e4), TransmitBytesPerSecond: about(1e4)}},
		Temperatures: []topics.Temperature{{Sensor: "cpu-thermal", Celsius: math.Round(40 + about(30))}},
	}}
	if h.GPU != "" {
		usage := about(100)
		s.GPUs = []topics.GPU{{UUID: "simulated", UsagePercent: &usage}}
		s.ResourcesUsed = map[string]float64{topics.ResourceGPU: math.Round(usage) / 100}
	}
	return s
}
