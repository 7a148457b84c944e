package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
)

// maxWaveDevices bounds [v1alpha1.WaveStatus.Devices].
const maxWaveDevices = 20

// Summary is what an object's status says of its rollout.
type Summary struct {
	Status v1alpha1.RolloutStatus
	// Generation is the one that devices report once they are up to date.
	Generation int64
	// Faults are the devices that are not updated, worst first.
	Faults v1alpha1.DeviceFaults
	// Blocked is true if some device that is online waits because failed devices take all of its site's perSite places.
	Blocked bool
	// Settled is false while some device is awaited. The counts would be partial.
	Settled bool
}

func (s *step) summarize() Summary {
	r := s.record.DeepCopy()
	status := v1alpha1.RolloutStatus{
		Revision: r.Target, SpecRevision: s.latest().Revision, StableRevision: r.Stable, ObservedResume: s.Resume, ObservedUndo: s.Undo,
		StartTime: r.StartTime, CompletionTime: r.CompletionTime, Wave: int32(len(r.Waves)), History: r.Revisions,
		SoakSeconds: int64(s.Policy.soak / time.Second), SoakedSeconds: int64(s.soakedFor().Truncate(s.Policy.soak/10) / time.Second),
	}
	summary := Summary{Generation: s.generationOf(r.Target), Settled: true}
	failures, blocked := s.failures(), s.blocked()
	var updating, unavailable, waiting []v1alpha1.DeviceFault
	for _, d := range s.devices {
		if !s.counted(d) {
			continue
		}
		summary.Settled = summary.Settled && d.Link != Awaited
		status.Devices++
		switch _, failed := s.fault(d); {
		case failed:
			if status.Failed++; d.excused() {
				status.Excused++
			}
		case d.Link == Unsupported:
			status.Unsupported++
			unavailable = append(unavailable, v1alpha1.DeviceFault{Name: d.name, Reason: v1alpha1.FaultUnsupported, Message: "its agent is too old: upgrade it"})
		case d.Link != Online || d.Syncing && s.complete():
			status.Offline++
			unavailable = append(unavailable, v1alpha1.DeviceFault{Name: d.name, Reason: v1alpha1.FaultStale, Message: "offline"})
		case d.awaitsChange() && blocked(d):
			status.Waiting++
			summary.Blocked = true
			waiting = append(waiting, v1alpha1.DeviceFault{Name: d.name, Reason: v1alpha1.FaultWaiting, Message: "failed devices fill its site's perSite limit"})
		case d.awaitsChange():
			status.Waiting++
			waiting = append(waiting, v1alpha1.DeviceFault{Name: d.name, Reason: v1alpha1.FaultWaiting, Message: "its turn has not come"})
		case d.Healthy:
			status.Updated++
		default:
			status.Updating++
			updating = append(updating, v1alpha1.DeviceFault{Name: d.name, Reason: v1alpha1.FaultInProgress, Message: cmp.Or(d.Message, "no report")})
		}
	}
	t := s.countDevices()
	status.Failures, status.Waves, status.MaxFailures = v1alpha1.ListFaults(failures).DevicesAtFault, s.waves(t), int32(s.allowedFailures(t))
	status.Phase, status.Message = s.phase(t, status)
	summary.Status, summary.Faults = status, v1alpha1.ListFaults(slices.Concat(failures, updating, unavailable, waiting))
	return summary
}

// waves describes the waves that have begun, and estimates the rest.
func (s *step) waves(t deviceCounts) (waves []v1alpha1.WaveStatus) {
	var before int32
	for _, w := range s.record.Waves {
		waves = append(waves, v1alpha1.WaveStatus{Target: w.Target, Size: max(w.Total-before, 0), StartTime: new(w.StartTime), CompletionTime: w.CompletionTime})
		before = max(before, w.Total)
	}
	online := t.placed
	for _, d := range s.devices {
		if d.awaitsChange() && d.Link == Online {
			online++
		}
		if !d.inWave() || len(waves) == 0 {
			continue
		}
		w := &waves[len(waves)-1] // a late device is shown in the last wave
		if n := int(d.member.wave); n > 0 && n <= len(waves) {
			w = &waves[n-1]
		}
		if w.Sent++; len(w.Devices) < maxWaveDevices {
			w.Devices = append(w.Devices, d.name)
		}
		if _, failed := s.fault(d); failed {
			w.Failed++
		} else if d.Link == Online && d.Healthy {
			w.Updated++
		}
	}
	for i := range waves {
		if s.record.Waves[i].Full || waves[i].Sent > waves[i].Size {
			waves[i].Size = waves[i].Sent
		}
	}
	for !s.complete() && (len(waves) == 0 || waves[len(waves)-1].Target != allDevices) {
		target := s.Policy.wave(len(waves))
		total := max(before, int32(waveTotal(target, online)))
		waves, before = append(waves, v1alpha1.WaveStatus{Target: target.String(), Size: total - before}), total
	}
	return waves
}

// phase returns the phase and its message. The message has no counts of devices, so that it changes seldom and costs few writes.
func (s *step) phase(t deviceCounts, status v1alpha1.RolloutStatus) (v1alpha1.RolloutPhase, string) {
	subject := fmt.Sprintf("Revision %d", status.Revision)
	if status.Revision == 0 {
		subject = "The removal from the devices"
	}
	at := fmt.Sprintf("wave %d of %d", status.Wave, len(status.Waves))
	if status.Wave == 0 {
		at = "the start"
	}
	switch w := s.wave(); {
	case s.complete():
		return v1alpha1.RolloutComplete, subject + " is rolled out"
	case s.halted():
		return v1alpha1.RolloutHalted, subject + " halted at " + at
	case s.Paused:
		return v1alpha1.RolloutPaused, subject + " is paused at " + at
	case w == nil || t.placed == 0 && len(s.picked) == 0:
		return v1alpha1.RolloutProgressing, subject + " waits for a device that is online, and can take it"
	case !w.Full:
		return v1alpha1.RolloutProgressing, subject + " is being sent to " + at
	}
	return v1alpha1.RolloutProgressing, subject + " soaks on " + at
}
