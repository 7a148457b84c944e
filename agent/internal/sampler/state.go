package sampler

import (
	"cmp"
	"math"
	"slices"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/topics"
)

// buildState returns the device's state: its inventory, capacity and conditions.
func (s *Sampler) buildState(c *settings.Settings, inventory topics.Inventory, readings topics.Readings, conditions []topics.Condition) topics.State {
	inventory.ContainerRuntimeVersion = s.Checks.RuntimeVersion()
	inventory.InternalIP = s.internalIP(c, inventory)

	// A reading that is missing once does not take the disk out of the capacity.
	storageMount, storage := s.Hardware.StorageMount(), s.state.Capacity.StorageBytes
	for _, fs := range readings.Filesystems {
		// Some file systems, such as ZFS, report a total that wanders with use.
		if fs.Mount == storageMount && math.Abs(float64(fs.TotalBytes-storage)) > 0.01*float64(storage) {
			storage = fs.TotalBytes
		}
	}
	extended, healthy, health := s.resources.merged(c, inventory.GPUs)
	capacity := topics.Resources{CPUCores: inventory.LogicalCores, MemoryBytes: inventory.MemoryBytes, StorageBytes: storage, Extended: extended}
	allocatable := capacity
	allocatable.MemoryBytes, allocatable.Extended = max(0, capacity.MemoryBytes-c.ReservedMemory), healthy

	return topics.State{
		AgentVersion: s.version, Labels: s.certificate.labels, Inventory: inventory,
		Capacity: capacity, Allocatable: allocatable, StorageMount: storageMount, ResourceHealth: health, Conditions: conditions,
		WorkloadFaults: s.workloads.Faults, Processes: s.diagnostics.processes,
		CertificateExpiry: s.certificate.expiry, Certificate: s.certificate.proof, Broker: s.certificate.identity.Broker,
	}
}

func (s *Sampler) internalIP(c *settings.Settings, inventory topics.Inventory) string {
	if ip := cmp.Or(c.InternalIP, *s.localIP.Load()); ip != "" {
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

// resourcesUsed counts GPUs as cores are counted: two at half load make one.
func resourcesUsed(readings topics.Readings) map[string]float64 {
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
