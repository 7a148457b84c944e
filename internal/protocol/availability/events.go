package availability

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const eventMetric = "outvane_device_event_timestamp_seconds"

// Event is what every store keeps of a device's event.
type Event struct {
	Time time.Time
	Type string
	// Reason is the cause of a reboot or an outage, or the reason of a condition.
	Condition, Status, Reason string
	// Message is there only from a bridge's built-in store.
	Message string
}

// Events returns a device's events, oldest first.
func Events(ctx context.Context, q Querier, fleet, device string, p Period) (events []Event, err error) {
	err = Raw(ctx, q, Select(fleet, eventMetric).With("device", device), p, func(s Series) error {
		for _, p := range s.Points {
			events = append(events, Event{
				Time: p.Time(), Type: s.Labels["event"], Condition: s.Labels["condition"], Status: s.Labels["status"], Reason: s.Labels["reason"],
			})
		}
		return nil
	})
	slices.SortFunc(events, func(a, b Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Condition, b.Condition))
	})
	return events, err
}
