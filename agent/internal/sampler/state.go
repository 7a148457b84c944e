package sampler

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/topics"
)

// updateState works out the device's state, and hands it to the uplink if it has changed.
func (s *Sampler) updateState(ctx context.Context, cfg *settings.Settings, readings topics.Readings) error {
	inventory := s.Hardware.Inventory(ctx)
	s.certificate.refresh(cfg, s.Identity)
	conditions, changed := s.evaluateConditions(cfg, inventory.BootID, readings)
	defer s.saveConditions()
	s.diagnostics.update(ctx, changed, s.Hardware.TopProcesses) // finds the processes behind a new fault
	state := s.buildState(cfg, inventory, readings, conditions)
	if s.CompleteState != nil {
		s.CompleteState(&state)
	}
	if state.Equal(&s.state) {
		return nil
	}
	s.state = state
	err := s.Uplink.SetState(state)
	s.recordConditionEvents(changed)
	return err
}

// buildState puts together the device's state. Capacity and allocatable mean what they do for a Kubernetes Node.
func (s *Sampler) buildState(cfg *settings.Settings, inventory topics.Inventory, readings topics.Readings, conditions []topics.Condition) topics.State {
	inventory.ContainerRuntimeVersion = s.Checks.RuntimeVersion()
	inventory.InternalIP = s.internalIP(cfg, inventory)

	storageMount := s.Hardware.StorageMount()
	capacity := topics.Resources{CPUCores: inventory.LogicalCores, MemoryBytes: inventory.MemoryBytes, StorageBytes: s.storageBytes(storageMount, readings)}
	allocatable := capacity
	allocatable.MemoryBytes = max(0, capacity.MemoryBytes-cfg.ReservedMemory)
	var extendedHealth map[string]string
	capacity.Extended, allocatable.Extended, extendedHealth = s.extendedResources.amounts(cfg, inventory.GPUs)

	return topics.State{
		AgentVersion:      s.version,
		Labels:            s.certificate.labels,
		Inventory:         inventory,
		Capacity:          capacity,
		Allocatable:       allocatable,
		StorageMount:      storageMount,
		ResourceHealth:    extendedHealth,
		Conditions:        conditions,
		WorkloadFaults:    s.workloads.Faults,
		Processes:         s.diagnostics.processes,
		CertificateExpiry: s.certificate.expiry,
		Certificate:       s.certificate.der,
		Broker:            s.certificate.identity.Broker,
	}
}

// storageBytes returns the size of the file system at mount. It keeps the size in the last state if the
// reading is missing, or within 1% of that size: some file systems, such as ZFS, report a total that wanders with use.
func (s *Sampler) storageBytes(mount string, readings topics.Readings) int64 {
	size := s.state.Capacity.StorageBytes
	for _, fs := range readings.Filesystems {
		if fs.Mount == mount && math.Abs(float64(fs.TotalBytes-size)) > 0.01*float64(size) {
			size = fs.TotalBytes
		}
	}
	return size
}

func (s *Sampler) internalIP(cfg *settings.Settings, inventory topics.Inventory) string {
	if ip := cmp.Or(cfg.InternalIP, *s.localIP.Load()); ip != "" {
		return ip
	}
	// The routing table is read again only when the addresses have changed.
	if last := s.state.Inventory; last.InternalIP != "" && slices.Equal(last.Addresses, inventory.Addresses) {
		return last.InternalIP
	}
	return s.Hardware.DefaultRouteIP()
}

func workingGPUs(gpus []topics.GPUInfo) (count int64) {
	for _, gpu := range gpus {
		if gpu.Fault == "" {
			count++
		}
	}
	return count
}

// gpusUsed returns the GPUs in use, as an extended resource. It counts them as cores are counted: two at half load make one.
func gpusUsed(readings topics.Readings) map[string]float64 {
	percent, known := 0.0, false
	for _, gpu := range readings.GPUs {
		if gpu.UsagePercent != nil {
			percent, known = percent+*gpu.UsagePercent, true
		}
	}
	if !known {
		return nil
	}
	return map[string]float64{topics.ResourceGPU: math.Round(percent) / 100}
}
