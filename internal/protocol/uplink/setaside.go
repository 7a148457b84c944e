package uplink

import (
	"fmt"
	"maps"
	"slices"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// orPlaceholder returns a report's payload or, if that cannot get through, a report that has
// expired, with the totals alone if they fit. So the bridge does not go on trusting an older one.
func (u *Uplink) orPlaceholder(key string, payload []byte) []byte {
	r := u.reports.sendable[key]
	if r == nil || u.link.bridgeTakesParts || u.brokerAllows(len(payload)) {
		return payload
	}
	if _, again := u.reports.setAside[key]; !again {
		u.opts.Log.Warn().Str("report", key).Int("bytes", len(payload)).Str("cause", u.packetLimit().String()).Msg("set a report aside")
	}
	u.reports.setAside[key] = len(payload)
	whole := u.wireForm(r)
	standIn := topics.Report{Object: r.Object, Source: r.Source, UID: r.UID, Withdrawal: r.Withdrawal, Tally: whole.Tally}
	standIn.Counters, standIn.TTLSeconds = whole.Counters, new(0.0)
	if payload, _ = topics.Encode(standIn); !u.brokerAllows(len(payload)) {
		standIn.Counters, standIn.Tally = nil, nil
		payload, _ = topics.Encode(standIn)
	}
	return payload
}

// retrySetAside sends the reports that have shrunk, or that the broker or the bridge may take now.
func (u *Uplink) retrySetAside() {
	for _, key := range slices.Sorted(maps.Keys(u.reports.setAside)) {
		r, size := u.reports.sendable[key], u.reports.setAside[key]
		if _, changed := u.reports.unsent[key]; changed {
			size = len(u.encodeReport(key))
		}
		if r != nil && !u.link.bridgeTakesParts && !u.brokerAllows(size) {
			continue
		}
		delete(u.reports.setAside, key)
		if r != nil {
			u.markUnsent(r.Report)
		}
	}
}

// OversizedReports names the reports that are too large to send, and the limit that was measured. It is empty if there are none.
func (u *Uplink) OversizedReports() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	keys := slices.Sorted(maps.Keys(u.reports.setAside))
	if len(keys) == 0 {
		return ""
	}
	which := keys[0] + " is"
	if len(keys) > 1 {
		which = fmt.Sprintf("%s and %d more are", keys[0], len(keys)-1)
	}
	return input.Clip(fmt.Sprintf("%s not sent, since %s: raise its packet limit, or run a bridge that takes parts", which, u.packetLimit()))
}
