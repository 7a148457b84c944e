package hw

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/outvane/outvane/hw/internal/gpuwire"
	"github.com/outvane/outvane/topics"
)

// A gpuList remembers every GPU whose UUID NVML has given, so that a GPU which stops
// answering shows as broken and does not just vanish.
type gpuList struct {
	named    []topics.GPUInfo
	nameless []topics.GPUInfo      // GPUs that failed before they gave a UUID
	fresh    map[string]topics.GPU // by UUID: readings that are in no snapshot yet
	fault    string                // of NVML as a whole
}

func (l *gpuList) known() bool { return len(l.named) > 0 }

// incomplete reports whether a GPU is broken, or there is none.
func (l *gpuList) incomplete() bool {
	return !l.known() || len(l.nameless) > 0 || slices.ContainsFunc(l.named, func(g topics.GPUInfo) bool { return g.Fault != "" })
}

func (l *gpuList) update(a gpuwire.Answer) {
	l.fault, l.nameless, l.fresh = "", nil, map[string]topics.GPU{}
	for i, g := range a.GPUs[:min(len(a.GPUs), topics.MaxItems)] {
		if g.UUID = clean(g.UUID); g.UUID == "" {
			l.nameless = append(l.nameless, topics.GPUInfo{
				UUID:  "index-" + strconv.Itoa(i),
				Model: clean(g.Model),
				Fault: cmp.Or(clean(g.Fault), "the GPU has no UUID"),
			})
			continue
		}
		l.add(g, clean(a.DriverVersion))
	}
	for i := range l.named {
		info := &l.named[i]
		if _, listed := l.fresh[info.UUID]; listed {
			continue
		}
		info.Fault = "the driver no longer lists the GPU"
		if len(l.nameless) > 0 { // taken to be the same GPU, whose UUID a new process could not get
			info.Fault, l.nameless = l.nameless[0].Fault, l.nameless[1:]
		}
	}
}

func (l *gpuList) add(g gpuwire.GPU, driver string) {
	i := slices.IndexFunc(l.named, func(info topics.GPUInfo) bool { return info.UUID == g.UUID })
	if i < 0 {
		if i = len(l.named); i == topics.MaxItems {
			return
		}
		l.named = append(l.named, topics.GPUInfo{UUID: g.UUID})
	}
	info := &l.named[i]
	info.Model, info.DriverVersion = cmp.Or(clean(g.Model), info.Model), cmp.Or(driver, info.DriverVersion)
	info.Fault = clean(g.Fault)
	if g.MemoryTotalBytes != nil {
		info.MemoryBytes = *g.MemoryTotalBytes
	}
	g.ThrottleReasons = g.ThrottleReasons[:min(len(g.ThrottleReasons), topics.MaxItems)]
	for j, reason := range g.ThrottleReasons {
		g.ThrottleReasons[j] = clean(reason)
	}
	l.fresh[g.UUID] = g.GPU
}

// take puts every GPU in the snapshot, with its readings if they are new.
func (l *gpuList) take(s *snapshot) {
	infos, fault := slices.Concat(l.named, l.nameless), l.fault
	var gpus []topics.GPU
	for i := range infos {
		infos[i].Fault = cmp.Or(infos[i].Fault, fault)
		g := l.fresh[infos[i].UUID]
		g.UUID, g.Fault = infos[i].UUID, infos[i].Fault
		gpus = append(gpus, g)
	}
	l.fresh = nil
	s.GPUs, s.inventory.GPUs, s.GPUFault = gpus, infos, fault
}
