package gather

import (
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/internal/times"
)

// maxListedSingly is the most devices with the same cause that are listed individually. More become one item.
const maxListedSingly = 2

// groupBy keeps the order in which the groups first appear.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	index := map[string]int{}
	for _, item := range items {
		i, found := index[key(item)]
		if !found {
			i, index[key(item)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// statusAttention lists the bridge's dependencies that are down, so that the list is not empty while the bridge cannot see faults.
func statusAttention(status view.Status) (all []view.Attention) {
	note := func(subject string, d view.Dependency, health view.Health) {
		if d.State == view.Down {
			all = append(all, view.Attention{Health: health, Subject: subject, Reason: d.Message, Since: d.Since, Path: "/"})
		}
	}
	note("The bridge", status.Broker, view.Bad)
	note("The cluster", status.Cluster, view.Warning)
	note("History", status.History, view.Warning)
	return all
}

var stateWords = map[view.DeviceState]string{view.Offline: "Offline", view.NotReady: "Not ready", view.StateUnknown: "Unknown"}

// withState puts the state before the reason. It lower-cases the start of the bridge's reasons, and leaves a device's own text alone.
func withState(state view.DeviceState, reason string) string {
	if state == view.Offline || state == view.StateUnknown {
		reason = strings.ToLower(reason[:1]) + reason[1:]
	}
	return show.Join(": ", stateWords[state], reason)
}

// deviceAttention leaves out devices in maintenance, as the alerts do, and unknown devices while the bridge cannot reach the broker.
func deviceAttention(devices []*device, brokerReachable bool) (all []view.Attention) {
	troubled := slices.DeleteFunc(slices.Clone(devices), func(d *device) bool {
		return d.State == view.Ready || d.maintenance || d.State == view.StateUnknown && !brokerReachable
	})
	groups := groupBy(troubled, func(d *device) string { return string(d.State) + d.cause })
	slices.SortStableFunc(groups, func(a, b []*device) int { return len(b) - len(a) })
	for _, group := range groups {
		if len(group) <= maxListedSingly {
			for _, d := range group {
				all = append(all, view.Attention{Health: d.health(), Subject: d.Name, Reason: withState(d.State, d.Reason), Since: d.Since, Path: view.DevicePath(d.Name)})
			}
			continue
		}
		d, filter := group[0], view.FleetFilter{State: group[0].State}
		item := view.Attention{Health: d.health(), Subject: show.Plural(len(group), "device"), Reason: withState(d.State, d.cause)}
		if d.State == view.Degraded {
			filter.Search = d.cause
		}
		if site := d.Labels["site"]; site != "" && !slices.ContainsFunc(group, func(d *device) bool { return d.Labels["site"] != site }) {
			item.Subject, filter.Labels = item.Subject+" at "+site, []string{"site=" + site}
		}
		for _, d := range group {
			if d.Since.IsZero() {
				item.Since = time.Time{}
				break
			}
			item.Since = times.Later(item.Since, d.Since) // the time since which all of them have been in this state
		}
		item.Path = filter.Path()
		all = append(all, item)
	}
	return all
}

func objectAttention(objects []*object) (all []view.Attention) {
	for _, o := range objects {
		if row := o.row; row.Health == view.Bad || row.Health == view.Warning {
			reason := row.Message
			if !contains(row.State, reason) {
				reason = show.Join(": ", row.State, reason)
			}
			all = append(all, view.Attention{Health: row.Health, Subject: row.KindName + " " + row.Name, Reason: reason, Since: o.since, Path: row.Path()})
		}
	}
	return all
}

// certificateAttention expects the certificates sorted by expiry, the earliest first.
func certificateAttention(certificates []view.Certificate) []view.Attention {
	n := slices.IndexFunc(certificates, func(c view.Certificate) bool { return c.Health != view.Good })
	if n < 0 {
		return nil
	}
	c := certificates[n]
	item := view.Attention{Health: c.Health, Subject: "The certificate of " + c.Name, Reason: "It has expired", Path: view.JoiningFilter{}.Path()}
	if c.Health != view.Bad {
		item.Reason = "It expires in " + show.Age(time.Until(c.Expires))
	}
	if more := len(slices.DeleteFunc(slices.Clone(certificates[n+1:]), func(c view.Certificate) bool { return c.Health == view.Good })); more > 0 {
		item.Reason += ", and " + show.Plural(more, "other") + " expired or will soon"
	}
	return []view.Attention{item}
}

// alertAttention leaves out an alert if its device is already listed with the same severity or a worse one.
func alertAttention(list alertList, snap *snapshot) (all []view.Attention) {
	firing := slices.DeleteFunc(slices.Clone(list.alerts), func(a view.Alert) bool {
		d := snap.device(a.Device)
		return a.Pending || d != nil && !d.maintenance && severity(d.health()) <= severity(a.Health)
	})
	for _, group := range groupBy(firing, func(a view.Alert) string { return a.Name }) {
		a := group[0]
		item := view.Attention{Health: a.Health, Subject: strings.TrimPrefix(a.Name, "Outvane"), Reason: a.Summary, Since: a.Since, Path: view.EventsFilter{Range: view.EventsRange}.Path()}
		if item.Reason == "" {
			item.Reason = show.Join(" on ", "The alert fires", a.Device)
		}
		if len(group) > 1 {
			item.Reason += " And " + show.Plural(len(group)-1, "other") + " like it."
		}
		all = append(all, item)
	}
	return all
}

func waitingAttention(snap *snapshot) []view.Attention {
	waiting := slices.DeleteFunc(snap.waiting(), func(w view.Waiting) bool { return w.Denied })
	if len(waiting) == 0 {
		return nil
	}
	item := view.Attention{Health: view.Busy, Subject: waiting[0].Name, Reason: "Waits for approval to join", Since: waiting[0].Since, Path: view.JoiningFilter{}.Path()}
	if len(waiting) > 1 {
		item.Subject, item.Reason = show.Plural(len(waiting), "device"), "Wait for approval to join"
	}
	return []view.Attention{item}
}
