package agent

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// describe gathers what changes seldom on the device.
func (s *sampler) describe(ctx context.Context, readings topics.Readings, conditions []topics.Condition) topics.State {
	c := s.agent.settings
	inventory := s.hardware.Inventory(ctx)
	inventory.ContainerRuntimeVersion = s.agent.checks.RuntimeVersion()
	inventory.InternalIP = s.internalIP(inventory)

	// A reading that is missing once does not take the disk out of the capacity.
	storage := s.state.Capacity.StorageBytes
	for _, fs := range readings.Filesystems {
		// Some file systems, such as ZFS, report a total that wanders with use.
		if fs.Mount == c.storageMount && math.Abs(float64(fs.TotalBytes-storage)) > 0.01*float64(storage) {
			storage = fs.TotalBytes
		}
	}
	extended, health := s.agent.resources.extendedResources()
	if _, set := extended[topics.ResourceGPU]; !set && len(inventory.GPUs) > 0 {
		extended[topics.ResourceGPU] = workingGPUs(inventory.GPUs)
	}
	capacity := topics.Resources{CPUCores: inventory.LogicalCores, MemoryBytes: inventory.MemoryBytes, StorageBytes: storage, Extended: extended}
	allocatable := capacity
	allocatable.MemoryBytes, allocatable.Extended = max(0, capacity.MemoryBytes-c.reservedMemory), maps.Clone(extended)

	expiry := s.certificateExpiry()
	return topics.State{
		AgentVersion: s.version, Labels: s.labels, Inventory: inventory,
		Capacity: capacity, Allocatable: allocatable, StorageMount: c.storageMount, ResourceHealth: health, Conditions: conditions,
		CertificateExpiry: expiry, Certificate: s.certificate,
	}
}

func (s *sampler) internalIP(inventory topics.Inventory) string {
	if ip := cmp.Or(s.agent.settings.internalIP, *s.localIP.Load()); ip != "" {
		return ip
	}
	// The routing table is read again only when the addresses have changed.
	if last := s.state.Inventory; last.InternalIP != "" && slices.Equal(last.Addresses, inventory.Addresses) {
		return last.InternalIP
	}
	return s.hardware.DefaultRouteIP()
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

// certificateExpiry reads the certificate once a minute, so that a renewal and its labels show with no restart.
func (s *sampler) certificateExpiry() time.Time {
	if time.Since(s.certificateRead) < min(time.Minute, 10*s.agent.settings.interval) {
		return s.expiry
	}
	s.certificateRead = time.Now()
	if s.labels == nil {
		s.labels = s.agent.settings.labels
	}
	if endpoint, err := s.agent.settings.broker.Resolve(); err == nil && endpoint.Certificate() != nil {
		s.expiry = endpoint.Certificate().NotAfter
		s.labels, s.certificate = withEnrolled(s.agent.settings.labels, endpoint.Certificate())
	}
	return s.expiry
}
