package hw

import "time"

// sources is everything that is read. Results are applied in this order.
var sources = []source{
	{"system", time.Minute, systemProbe},
	{"processor", 30 * time.Second, processorProbe},
	{"memory size", time.Minute, memorySizeProbe},
	{"addresses", 30 * time.Second, addressesProbe},
	{"mounts", 10 * time.Second, finder(findFilesystems)},
	{"sensors", 30 * time.Second, finder(findSensors)},
	{"Raspberry Pi", 30 * time.Second, finder(findRaspberryPi)},
	{"Jetson", 30 * time.Second, finder(findJetson)},

	{"uptime", eachSample, uptimeProbe},
	{"cpu", eachSample, cpuProbe},
	{"load", eachSample, loadProbe},
	{"memory", eachSample, memoryProbe},
	{"pids", eachSample, pidsProbe},
	{"disks", eachSample, disksProbe},
	{"networks", eachSample, networksProbe},
	{"clock", eachSample, clockProbe},
	{"nvml", eachSample, nvmlProbe},
}

const eachSample time.Duration = 0

// A source is one line of the table. One with a period is a survey: it runs
// before the others, and its result stands until it gives another.
type source struct {
	name  string
	every time.Duration
	open  func(*host) probe // does no I/O
}

// A probe reads one thing. It may block or panic, and is never called while
// an earlier call is running. It returns nil, nil when there is nothing to
// report, and may return part of a result with an error.
type probe func() (result, error)

// A result writes what a probe read into the snapshot. It cannot fail or block.
type result func(*snapshot)

type namedProbe struct {
	name  string
	probe probe
}

// finder makes a survey of a function that looks for hardware. Each probe
// that it finds runs on every sample, and fails or hangs by itself.
func finder(find func(*host) ([]namedProbe, error)) func(*host) probe {
	return func(h *host) probe {
		return func() (result, error) {
			found, err := find(h)
			return func(s *snapshot) { s.found = append(s.found, found...) }, err
		}
	}
}
