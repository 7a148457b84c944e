package query

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/topics"
)

// MaxEvents is the most that a bridge lists at once.
const MaxEvents = 10_000

// Events returns a device's events, oldest first. Only a bridge's built-in store has their messages.
func (c *Client) Events(ctx context.Context, fleet, device string, p availability.Period) ([]availability.Event, error) {
	// The series are read first even from a bridge, since its /v1/events cannot select a fleet, and has a limit.
	events, err := availability.Events(ctx, c, fleet, device, p)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	form := url.Values{"device": {device}, "from": {seconds(p.Start)}, "to": {seconds(p.End)}, "limit": {strconv.Itoa(MaxEvents)}}
	status, body, err := c.do(ctx, http.MethodGet, "v1/events", form)
	if err != nil {
		return nil, err
	}
	var list struct {
		Events []topics.Event // newest first
		More   bool
	}
	if status/100 == 5 {
		c.noteWarnings([]string{"it cannot list events now, so their messages are missing"})
	}
	if status != http.StatusOK || json.Unmarshal(body, &list) != nil || len(list.Events) == 0 {
		return events, nil //nolint:nilerr // it is no bridge
	}
	// Keep only the events older than the bridge's list: they were stored without a message, or are past the limit.
	oldest := list.Events[len(list.Events)-1].Time.UnixMilli()
	events = slices.DeleteFunc(events, func(e availability.Event) bool { return e.Time.UnixMilli() >= oldest })
	for _, e := range slices.Backward(list.Events) {
		event := availability.Event{Time: e.Time.Local(), Type: string(e.Type), Reason: e.Cause(), Message: e.Message}
		if c := e.Condition; c != nil {
			event.Condition, event.Status, event.Reason, event.Message = c.Type, c.Value(), c.Reason, cmp.Or(c.Message, e.Message)
		}
		events = append(events, event)
	}
	return events, nil
}
