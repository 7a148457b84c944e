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
	identified   []topics.GPUInfo
	unidentified []topics.GPUInfo      // GPUs that failed before they gave a UUID
	fresh        map[string]topics.GPU // by UUID: readings that are in no snapshot yet
	fault        string                // of NVML as a whole
}

func (l *gpuList) known() bool { return len(l.identified) > 0 }

// incomplete reports whether a GPU is broken, or there is none.
func (l *gpuList) incomplete() bool {
	return !l.known() || len(l.unidentified) > 0 || slices.ContainsFunc(l.identified, func(g topics.GPUInfo) bool { return g.Fault != "" })
}

func (l *gpuList) update(a gpuwire.Answer) {
	l.fault, l.unidentified, l.fresh = "", nil, map[string]topics.GPU{}
	for i, g := range a.GPUs[:min(len(a.GPUs), topics.MaxItems)] {
		if g.UUID = clean(g.UUID); g.UUID == "" {
			l.unidentified = append(l.unidentified, topics.GPUInfo{
				UUID:  "index-" + strconv.Itoa(i),
				Model: clean(g.Model),
				Fault: cmp.Or(clean(g.Fault), "the GPU has no UUID"),
			})
			continue
		}
		l.add(g, clean(a.DriverVersion))
	}
	for i := range l.identified {
		info := &l.identified[i]
		if _, listed := l.fresh[info.UUID]; listed {
			continue
		}
		info.Fault = "the driver no longer lists the GPU"
		if len(l.unidentified) > 0 { // taken to be the same GPU, whose UUID a new process could not get
			info.Fault, l.unidentified = l.unidentified[0].Fault, l.unidentified[1:]
		}
	}
}

func (l *gpuList) add(g gpuwire.GPU, driver string) {
	i := slices.IndexFunc(l.identified, func(info topics.GPUInfo) bool { return info.UUID == g.UUID })
	if i < 0 {
		if i = len(l.identified); i == topics.MaxItems {
			return
		}
		l.identified = append(l.identified, topics.GPUInfo{UUID: g.UUID})
	}
	info := &l.identified[i]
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

// writeTo puts every GPU in the snapshot, with its readings if they are new.
func (l *gpuList) writeTo(s *snapshot) {
	infos, fault := slices.Concat(l.identified, l.unidentified), l.fault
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
