package availability

import (
	"cmp"
	"slices"
	"strings"
)

// CauseColumns are a listing's columns for the downtime of each of [Causes], in that order.
var CauseColumns = []string{"linkDownSeconds", "boxOffSeconds", "agentStoppedSeconds", "unexplainedSeconds"}

// Group is one device, or the devices with one value of a label.
type Group struct {
	Name string
	Total
}

// GroupBy adds up the devices for each value of a label. If label is empty, each device is its own group. The least available are first.
func GroupBy(devices []*Device, label string) (groups []Group) {
	members := map[string][]*Device{}
	for _, d := range devices {
		key := d.Name
		if label != "" {
			key, _ = d.Label(label)
		}
		members[key] = append(members[key], d)
	}
	for name, devices := range members {
		groups = append(groups, Group{name, Sum(devices...)})
	}
	slices.SortFunc(groups, func(a, b Group) int {
		x, _ := a.Availability()
		y, _ := b.Availability()
		return cmp.Or(cmp.Compare(x, y), strings.Compare(a.Name, b.Name))
	})
	return groups
}
