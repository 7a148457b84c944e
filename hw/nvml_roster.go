package hw

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/outvane/outvane/hw/internal/gpuwire"
	"github.com/outvane/outvane/topics"
)

// A gpuRoster remembers every GPU that NVML has named, so that one which stops
// answering shows as broken and does not just vanish.
type gpuRoster struct {
	named    []topics.GPUInfo
	nameless []topics.GPUInfo      // broken before they were ever named
	fresh    map[string]topics.GPU // readings not yet taken
	fault    string                // of NVML as a whole
}

func (r *gpuRoster) known() bool { return len(r.named) > 0 }

// wanting reports whether a GPU is broken, or there is none.
func (r *gpuRoster) wanting() bool {
	return !r.known() || len(r.nameless) > 0 || slices.ContainsFunc(r.named, func(g topics.GPUInfo) bool { return g.Fault != "" })
}

func (r *gpuRoster) update(a gpuwire.Answer) {
	r.fault, r.nameless, r.fresh = "", nil, map[string]topics.GPU{}
	for i, g := range a.GPUs[:min(len(a.GPUs), topics.MaxItems)] {
		if g.UUID = clean(g.UUID); g.UUID == "" {
			r.nameless = append(r.nameless, topics.GPUInfo{
				UUID:  "index-" + strconv.Itoa(i),
				Model: clean(g.Model),
				Fault: cmp.Or(clean(g.Fault), "the GPU has no UUID"),
			})
			continue
		}
		r.note(g, clean(a.DriverVersion))
	}
	for i := range r.named {
		info := &r.named[i]
		if _, listed := r.fresh[info.UUID]; listed {
			continue
		}
		info.Fault = "the driver no longer lists the GPU"
		if len(r.nameless) > 0 { // the same GPU, as a new process sees it
			info.Fault, r.nameless = r.nameless[0].Fault, r.nameless[1:]
		}
	}
}

func (r *gpuRoster) note(g gpuwire.GPU, driver string) {
	i := slices.IndexFunc(r.named, func(info topics.GPUInfo) bool { return info.UUID == g.UUID })
	if i < 0 {
		if i = len(r.named); i == topics.MaxItems {
			return
		}
		r.named = append(r.named, topics.GPUInfo{UUID: g.UUID})
	}
	info := &r.named[i]
	info.Model, info.DriverVersion = cmp.Or(clean(g.Model), info.Model), cmp.Or(driver, info.DriverVersion)
	info.Fault = clean(g.Fault)
	if g.MemoryTotalBytes != nil {
		info.MemoryBytes = *g.MemoryTotalBytes
	}
	g.ThrottleReasons = g.ThrottleReasons[:min(len(g.ThrottleReasons), topics.MaxItems)]
	for j, reason := range g.ThrottleReasons {
		g.ThrottleReasons[j] = clean(reason)
	}
	r.fresh[g.UUID] = g.GPU
}

// take returns every GPU, with its readings if they are new.
func (r *gpuRoster) take() result {
	infos, fault := slices.Concat(r.named, r.nameless), r.fault
	if len(infos) == 0 && fault == "" {
		return nil
	}
	var gpus []topics.GPU
	for i := range infos {
		infos[i].Fault = cmp.Or(infos[i].Fault, fault)
		g := r.fresh[infos[i].UUID]
		g.UUID, g.Fault = infos[i].UUID, infos[i].Fault
		gpus = append(gpus, g)
	}
	r.fresh = nil
	return func(s *snapshot) { s.GPUs, s.inventory.GPUs, s.GPUFault = gpus, infos, fault }
}
