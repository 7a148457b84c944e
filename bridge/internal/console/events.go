package console

import (
	"maps"
	"net/http"
	"slices"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
)

const (
	defaultEvents = 1000
	maxEvents     = 10_000
)

type eventList struct {
	Events []builtin.Event `json:"events"`
	// More is true if the limit left out older events of the period.
	More     bool     `json:"more"`
	Warnings []string `json:"warnings,omitempty"`
}

func (a *historyAPI) events(w http.ResponseWriter, r *http.Request) (err error) {
	// Unknown parameters are refused: ignoring one such as "start" would answer for the wrong period.
	for _, name := range slices.Sorted(maps.Keys(r.Form)) {
		if !slices.Contains([]string{"device", "from", "to", "limit", "timeout"}, name) {
			return badParameter(name, "use device, from, to and limit")
		}
	}
	q := builtin.EventQuery{Device: r.FormValue("device")}
	if q.From, q.To, err = periodParameters(r, "from", "to"); err != nil {
		return err
	}
	if q.Limit, err = limitParameter(r, defaultEvents, maxEvents); err != nil {
		return err
	}
	events, more, err := a.Store.Events(r.Context(), q)
	if err != nil {
		return err
	}
	return writeJSON(w, eventList{orEmpty(events), more, a.caveats()})
}
