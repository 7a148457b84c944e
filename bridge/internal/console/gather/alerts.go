package gather

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/rules"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/query"
)

const (
	// watchdog always fires, and so is the evidence that the rules are evaluated.
	watchdog = "OutvaneWatchdog"
	// Every page asks for the alerts, and waits no longer than alertsWait for them.
	alertsWait    = 500 * time.Millisecond
	alertsTimeout = 10 * time.Second
)

type alertList struct {
	// alerts has the worst first.
	alerts []view.Alert
	// missing says why the list may be incomplete.
	missing     string
	unreachable error
}

func (s *Source) alerts(ctx context.Context) alertList {
	if s.history == nil {
		return alertList{missing: s.o.NoHistory}
	}
	ctx, cancel := context.WithTimeout(ctx, alertsWait)
	defer cancel()
	list, err := s.alertCache.get(ctx, "", s.readAlerts)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("the store has not answered yet")
	}
	if err != nil {
		return alertList{missing: unreadable(err), unreachable: err}
	}
	return list
}

func (s *Source) readAlerts(ctx context.Context) (alertList, error) {
	if s.o.Remote != nil {
		ctx, cancel := context.WithTimeout(ctx, alertsTimeout)
		defer cancel()
		found, err := s.o.Remote.Alerts(ctx, s.o.Fleet, watchdog)
		return listAlerts(found, s.o.Fleet, "The store at --query-url does not evaluate Outvane's rules: give it configs/prometheus/alerts.yml."), err
	}
	active, evaluated := s.o.Alerts()
	if !evaluated {
		return alertList{missing: "This bridge does not lead the fleet at the moment, so it evaluates no rules."}, nil
	}
	found := make([]query.Alert, len(active))
	for i, a := range active {
		found[i] = query.Alert{Labels: a.Labels.Map(), Annotations: a.Annotations.Map(), State: a.State.String(), ActiveAt: a.ActiveAt}
	}
	return listAlerts(found, s.o.Fleet, "Outvane's rules have not been evaluated yet, or are not loaded: see the bridge's log."), nil
}

// listAlerts leaves out the alerts of other fleets, and those in a shared store that have nothing to do with Outvane.
// The list's missing is withoutWatchdog unless the watchdog alert is among those found.
func listAlerts(found []query.Alert, fleet, withoutWatchdog string) alertList {
	list := alertList{missing: withoutWatchdog}
	for _, a := range found {
		name := a.Labels["alertname"]
		if name == watchdog {
			list.missing = ""
			continue
		}
		if alertFleet := a.Labels["fleet"]; alertFleet != fleet && (alertFleet != "" || a.Labels["device"] == "" && !strings.HasPrefix(name, "Outvane")) {
			continue
		}
		v := view.Alert{
			Name: name, Health: view.Warning, Severity: a.Labels["severity"], Pending: a.State == rules.StatePending.String(), Device: a.Labels["device"],
			Summary: input.Line(a.Annotations["summary"], 2*maxReasonBytes), Since: a.ActiveAt,
		}
		if v.Pending {
			v.Health = view.Busy
		} else if v.Severity == "critical" {
			v.Health = view.Bad
		}
		list.alerts = append(list.alerts, v)
	}
	slices.SortFunc(list.alerts, func(a, b view.Alert) int {
		return cmp.Or(severity(a.Health)-severity(b.Health), strings.Compare(a.Name, b.Name), strings.Compare(a.Device, b.Device), strings.Compare(a.Summary, b.Summary))
	})
	return list
}
