package topics

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/outvane/outvane/internal/input"
)

// Validate says why the presence cannot be used.
func (p Presence) Validate() error {
	return cmp.Or(checkID("runId", p.RunID), checkID("connectionId", p.ConnectionID))
}

// HeartbeatPeriod returns the period at which the device promises a sample.
func (s State) HeartbeatPeriod() time.Duration {
	return time.Duration(math.Round(s.HeartbeatSeconds * float64(time.Second)))
}

// Validate says why the state cannot be used.
func (s State) Validate() error {
	if s.HeartbeatSeconds < MinHeartbeat.Seconds() || s.HeartbeatSeconds > MaxHeartbeat.Seconds() {
		return fmt.Errorf("heartbeatSeconds: must be from %g to %g", MinHeartbeat.Seconds(), MaxHeartbeat.Seconds())
	}
	err := cmp.Or(
		checkItems("state", len(s.Labels), len(s.ResourceHealth), len(s.Conditions)),
		checkText("state", s.AgentVersion, s.StorageMount, s.Broker.URL, s.Broker.NotMoved),
		s.Inventory.validate(),
		in("capacity", s.Capacity.validate()),
		in("allocatable", s.Allocatable.validate()),
		in("lastReboot", s.LastReboot.validate()),
		in("lastOutage", s.LastOutage.validate()),
		validateWorkloadFaults(s.WorkloadFaults),
		s.validateEvidence(),
		s.Settings.validate(),
	)
	for key, value := range s.Labels {
		err = cmp.Or(err, in("labels", input.CheckLabel(key, value)))
	}
	for name, health := range s.ResourceHealth {
		err = cmp.Or(err, in("resourceHealth", input.CheckResourceName(name)), checkText("resourceHealth", health))
	}
	seen := map[string]bool{}
	for _, c := range s.Conditions {
		if seen[c.Type] {
			return fmt.Errorf("conditions: %.80q comes twice", c.Type)
		}
		seen[c.Type] = true
		err = cmp.Or(err, in("conditions", c.validate()))
	}
	return err
}

func (r Resources) validate() error {
	err := cmp.Or(checkItems("extended", len(r.Extended)), checkAmounts(r.CPUCores, r.MemoryBytes, r.StorageBytes))
	for name, amount := range r.Extended {
		err = cmp.Or(err, input.CheckResourceName(name), checkAmounts(amount))
	}
	return err
}

func (c Condition) validate() error {
	return cmp.Or(input.CheckConditionName(c.Type), input.CheckConditionName(c.Reason), checkText("message", c.Message))
}

// Validate says why the stamp does not identify a record.
func (s Stamp) Validate() error {
	if s.Seq == 0 {
		return errors.New("seq: must count from 1")
	}
	return cmp.Or(checkID("runId", s.RunID), checkText("bootId", s.BootID))
}

// Validate says why the sample cannot be used.
func (s Sample) Validate() error {
	counts := s.Buffer
	if max(counts.Produced, counts.Acked, counts.Pending, counts.Dropped) > maxAmount || counts.Produced != counts.Acked+counts.Pending+counts.Dropped {
		return errors.New("buffer: produced must equal acked + pending + dropped")
	}
	err := cmp.Or(s.Stamp.Validate(), s.validatePrograms(), checkItems("sample", s.longestList(),
		len(s.ResourcesUsed), len(s.Conditions), len(s.UnknownConditions), len(counts.DroppedBy)))
	for reason, count := range counts.DroppedBy {
		if count > counts.Dropped || len(reason) > 63 {
			return fmt.Errorf("buffer.droppedBy: %.80q has a count above dropped, or is over 63 bytes", reason)
		}
	}
	return err
}

// Validate says why the event cannot be used.
func (e Event) Validate() error {
	err := cmp.Or(e.Stamp.Validate(), in("event", input.CheckConditionName(string(e.Type))), checkText("message", e.Message))
	err = cmp.Or(err, in("reboot", e.Reboot.validate()), in("outage", e.Outage.validate()), e.validateEvidence())
	if e.Condition != nil {
		err = cmp.Or(err, in("condition", e.Condition.validate()))
	}
	return err
}

// maxAmount bounds the whole numbers that every JSON reader holds exactly.
const maxAmount = 1 << 53

func in(field string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

func checkID(field, id string) error {
	if !input.IsKey(id) {
		return fmt.Errorf("%s: must be 1 to 63 letters, digits, '-', '_' and '.'", field)
	}
	return nil
}

func checkText(field string, texts ...string) error {
	for _, text := range texts {
		if len(text) > MaxTextBytes {
			return fmt.Errorf("%s: a text is longer than %d bytes", field, MaxTextBytes)
		}
	}
	return nil
}

func checkItems(field string, lengths ...int) error {
	for _, n := range lengths {
		if n > MaxItems {
			return fmt.Errorf("%s: a list or map has more than %d entries", field, MaxItems)
		}
	}
	return nil
}

func checkAmounts(amounts ...int64) error {
	for _, n := range amounts {
		if n < 0 || n > maxAmount {
			return fmt.Errorf("%d is not from 0 to 2^53", n)
		}
	}
	return nil
}
