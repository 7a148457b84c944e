//go:build cgo

package nvml

import (
	"fmt"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/outvane/outvane/hw/internal/gpuwire"
	"github.com/outvane/outvane/topics"
)

// A session is NVML, loaded at the first reading.
type session struct {
	path    string
	lib     nvml.Interface
	symbols map[string]bool
	driver  string
	devices []device // by index, which holds until the process ends
}

type device struct {
	handle      nvml.Device
	uuid, model string
}

func (s *session) readAll() (a gpuwire.Answer) {
	defer func(start time.Time) { a.Took = time.Since(start) }(time.Now())
	if s.lib == nil {
		if a = s.open(); a.NoLibrary || a.Fault != "" {
			return a
		}
	}
	count, ret := s.lib.DeviceGetCount()
	if ret != nvml.SUCCESS {
		return gpuwire.Answer{Fault: "NVML cannot count the GPUs: " + s.explain(ret)}
	}
	if count = min(count, topics.MaxItems); count != len(s.devices) {
		s.devices = make([]device, count)
	}
	a.DriverVersion = s.driver
	for i := range s.devices {
		switch ret := s.identify(i); ret {
		case nvml.SUCCESS:
			a.GPUs = append(a.GPUs, s.read(s.devices[i]))
		case nvml.ERROR_NO_PERMISSION: // the count includes GPUs that this process may not use
		default:
			a.GPUs = append(a.GPUs, gpuwire.GPU{GPU: topics.GPU{Fault: s.explain(ret)}})
		}
	}
	if count > 0 && len(a.GPUs) == 0 {
		return gpuwire.Answer{Fault: "NVML may use none of the GPUs; let this user open /dev/nvidia*"}
	}
	return a
}

func (s *session) open() gpuwire.Answer {
	s.lib, s.symbols = nvml.New(nvml.WithLibraryPath(s.path)), map[string]bool{}
	switch ret := s.lib.Init(); ret {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return gpuwire.Answer{NoLibrary: true}
	default:
		return gpuwire.Answer{Fault: "NVML cannot start: " + s.explain(ret)}
	}
	for _, symbol := range []string{"nvmlDeviceGetCount", "nvmlDeviceGetHandleByIndex", "nvmlDeviceGetUUID"} {
		if !s.has(symbol) && !s.has(symbol+"_v2") {
			return gpuwire.Answer{Fault: "NVML lacks " + symbol + "; reinstall the driver"}
		}
	}
	if s.has("nvmlSystemGetDriverVersion") {
		s.driver, _ = s.lib.SystemGetDriverVersion()
	}
	return gpuwire.Answer{}
}

// has must guard every call, since calling a missing function ends the process.
func (s *session) has(symbol string) bool {
	found, known := s.symbols[symbol]
	if !known {
		found = s.lib.Extensions().LookupSymbol(symbol) == nil
		s.symbols[symbol] = found
	}
	return found
}

func (s *session) explain(ret nvml.Return) string {
	if s.has("nvmlErrorString") {
		return ret.Error()
	}
	return fmt.Sprintf("error %d", int(ret))
}

// What a query returns when the GPU is broken, and not merely without the feature.
var broken = []nvml.Return{
	nvml.ERROR_GPU_IS_LOST, nvml.ERROR_RESET_REQUIRED, nvml.ERROR_GPU_NOT_FOUND, nvml.ERROR_INSUFFICIENT_POWER,
	nvml.ERROR_IRQ_ISSUE, nvml.ERROR_DRIVER_NOT_LOADED, nvml.ERROR_UNINITIALIZED,
}

func (s *session) read(d device) gpuwire.GPU {
	g := gpuwire.GPU{Model: d.model, GPU: topics.GPU{UUID: d.uuid}}
	var anyRead, anyUnknown bool
	for _, field := range fields {
		for _, q := range field {
			if !s.has(q.symbol) {
				continue
			}
			ret := q.read(d.handle, &g.GPU)
			if slices.Contains(broken, ret) {
				g.GPU = topics.GPU{UUID: d.uuid, Fault: s.explain(ret)}
				return g
			}
			anyUnknown = anyUnknown || ret == nvml.ERROR_UNKNOWN
			if ret == nvml.SUCCESS {
				anyRead = true
				break
			}
		}
	}
	if anyUnknown && !anyRead { // as in a container that has lost access to its GPU
		g.Fault = s.explain(nvml.ERROR_UNKNOWN)
	}
	return g
}

// identify learns a device's handle and names, unless it has them.
func (s *session) identify(index int) nvml.Return {
	d := &s.devices[index]
	if d.handle != nil {
		return nvml.SUCCESS
	}
	handle, ret := s.lib.DeviceGetHandleByIndex(index)
	if ret != nvml.SUCCESS {
		return ret
	}
	uuid, ret := handle.GetUUID()
	if ret != nvml.SUCCESS {
		return ret
	}
	*d = device{handle: handle, uuid: uuid}
	if s.has("nvmlDeviceGetName") {
		d.model, _ = handle.GetName()
	}
	return nvml.SUCCESS
}
