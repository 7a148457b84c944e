package gather

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

const (
	minSnapshotAge, maxSnapshotAge = time.Second, 5 * time.Second
	maxReasonBytes                 = 300
	// simulatedOS is the operating system that `outvane simulate` gives its devices.
	simulatedOS = "Simulated"
)

// snapshot is the fleet at one moment. All readers share it, and none changes it.
type snapshot struct {
	Term
	isLeader, brokerReachable bool
	verified, expires         time.Time
	// devices are sorted by name, and objects have the worst first.
	devices     []*device
	objects     []*object
	unreadKinds []string
	totals      view.Totals
	labels      []view.Label
	// certificates are sorted by expiry, the earliest first.
	certificates []view.Certificate
	// attention has the items for devices, objects and certificates.
	attention []view.Attention
}

// device is a row of the fleet's list, with the few other fields that lists need. It keeps no reference to a sample.
type device struct {
	view.DeviceRow
	// cause is the same for devices whose reasons differ only in detail.
	cause             string
	online            bool
	maintenance       bool
	certificateExpiry time.Time
}

func (d *device) health() view.Health {
	return map[view.DeviceState]view.Health{
		view.Ready: view.Good, view.Degraded: view.Warning, view.NotReady: view.Bad, view.Offline: view.Bad, view.StateUnknown: view.Unknown,
	}[d.State]
}

// snapshot returns the cached snapshot until that expires, or the term or the broker's reachability changes.
func (s *Source) snapshot() *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	term, leads := s.o.Term()
	brokerReachable := leads && term.Fleet.BrokerReachable()
	if old := s.latest; old != nil && old.Term == term && old.brokerReachable == brokerReachable && start.Before(old.expires) {
		return old
	}
	snap := &snapshot{Term: term, isLeader: leads, brokerReachable: brokerReachable, totals: view.Totals{ByState: map[view.DeviceState]int{}}}
	if leads {
		snap.verified, _ = term.Fleet.Verified()
		for d := range term.Fleet.Devices() { // it locks the fleet for one device at a time
			snap.devices = append(snap.devices, newDevice(term.facts(s.o.Fleet, d)))
		}
		snap.readObjects(start)
		snap.count()
		snap.certificates = snap.listCertificates(start)
		snap.attention = slices.Concat(deviceAttention(snap.devices, brokerReachable), objectAttention(snap.objects), certificateAttention(snap.certificates))
	}
	snap.expires = time.Now().Add(min(max(costFactor*time.Since(start), minSnapshotAge), maxSnapshotAge))
	s.latest = snap
	s.release.Reset(2 * maxSnapshotAge)
	return snap
}

func (s *snapshot) device(name string) *device {
	if i, found := slices.BinarySearchFunc(s.devices, name, func(d *device, name string) int { return strings.Compare(d.Name, name) }); found {
		return s.devices[i]
	}
	return nil
}

func (s *snapshot) count() {
	values := map[string]map[string]int{}
	for _, d := range s.devices {
		s.totals.Devices++
		s.totals.ByState[d.State]++
		if d.Backlog != nil {
			s.totals.Backlog += *d.Backlog
		}
		if d.Simulated {
			s.totals.Simulated++
		}
		for key, value := range d.Labels {
			if values[key] == nil {
				values[key] = map[string]int{}
			}
			values[key][value]++
		}
	}
	// A key with a value for each device, such as a serial number, must not crowd out the site.
	keys := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(len(values[a])-len(values[b]), strings.Compare(a, b)) })
	room := view.MaxLabels
	for _, key := range keys {
		label := view.Label{Key: key}
		kept, _ := first(slices.Sorted(maps.Keys(values[key])), room)
		for _, value := range kept {
			label.Values = append(label.Values, view.LabelValue{Value: value, Devices: values[key][value]})
		}
		if room -= len(kept); len(kept) > 0 {
			s.labels = append(s.labels, label)
		}
	}
	slices.SortFunc(s.labels, func(a, b view.Label) int { return strings.Compare(a.Key, b.Key) })
}
