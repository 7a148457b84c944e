package uplink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// This file keeps what is known of each boot. clock_place.go dates those that never learned the time.

const (
	bootKey    = "boot"
	bootPrefix = "boots/"
	// RebootNote is the key of [Uplink.SaveValue] whose value [Options.ExplainReboot] gets.
	RebootNote = "reboot"
	// maxRTCDrift is more than a clock with a battery drifts in years. One that is out by more was set wrongly, or reset.
	maxRTCDrift = 15 * time.Minute
	// manyBoots is the number from which a device that keeps rebooting offline forgets those with no record left.
	manyBoots = 256
)

type boots struct {
	byID map[string]boot
	// placed is true once this run has given every earlier boot an anchor, and withheld while those are not on the disk.
	placed, withheld bool
	retryAt          time.Duration
}

// boot is written with the agent's first start in it, and again only if its clock is set while it has no anchor.
type boot struct {
	Order int `json:"order"`
	// FirstMillis is the time since boot before which it has no record.
	FirstMillis int64 `json:"firstMillis,omitempty"`
	// Began is by the device's own clock, if an RTC or NTP vouched for that.
	Began time.Time `json:"began,omitzero"`
	// Corrected says that a clock that was vouched for turned out to be wrong.
	Corrected bool `json:"corrected,omitempty"`
	// Unwatched is a boot in which nobody asked whether the clock was set, as under the first release.
	Unwatched bool `json:"unwatched,omitempty"`
	// Estimated says that its anchor is a guess.
	Estimated bool `json:"estimated,omitempty"`
}

func (u *Uplink) bootID() string { return cmp.Or(u.opts.BootID, u.runID) }

func (u *Uplink) loadBoots() {
	for key, value := range u.buffer.All(anchorPrefix) {
		var anchor time.Time
		if anchor.UnmarshalText(value) == nil {
			u.anchors[strings.TrimPrefix(key, anchorPrefix)] = anchor
		}
	}
	u.boots = boots{byID: map[string]boot{}}
	next := 1
	for key, value := range u.buffer.All(bootPrefix) {
		var b boot
		if json.Unmarshal(value, &b) == nil {
			u.boots.byID[strings.TrimPrefix(key, bootPrefix)], next = b, max(next, b.Order+1)
		}
	}
	last := string(u.buffer.Get(bootKey))
	if !u.opts.BrokerDelivery { // with no bridge, no boot is ever placed
		u.forgetEmptyBoots()
		if _, known := u.boots.byID[last]; !known && last != "" {
			u.putBoot(last, boot{Order: next, Unwatched: true})
		}
		if _, known := u.boots.byID[u.bootID()]; !known {
			b := boot{Order: next + 1}
			if u.seq == 0 { // or else the disk was read late
				b.FirstMillis = u.now().Milliseconds()
			}
			u.putBoot(u.bootID(), b)
		}
		u.watchClock()
	}
	if u.opts.BootID != "" {
		u.noteReboot(last)
	}
}

func (u *Uplink) noteReboot(last string) {
	event := topics.Event{Type: topics.Rebooted, Message: "the device has booted since the agent last ran"}
	if u.opts.ExplainReboot != nil {
		var note []byte
		note, event.Reboot = u.opts.ExplainReboot(last, u.buffer.Get(notePrefix+RebootNote))
		u.buffer.Put(notePrefix+RebootNote, note)
	}
	if r := event.Reboot; r != nil {
		event.Message = fmt.Sprintf("%s: %s", r.Cause, r.Detail)
	}
	if last != "" && last != u.opts.BootID {
		u.event(event)
	}
	u.buffer.Put(bootKey, []byte(u.opts.BootID))
}

func (u *Uplink) putBoot(id string, b boot) {
	value, _ := json.Marshal(b) // Began is never past the year 9000
	u.boots.byID[id] = b
	u.buffer.Put(bootPrefix+id, value)
}

// watchClock notes what the device's own clock says of this boot, for as long as no bridge has said better.
func (u *Uplink) watchClock() {
	b, tracked := u.boots.byID[u.bootID()]
	if _, anchored := u.anchors[u.bootID()]; anchored || !tracked || u.opts.ClockIsSet == nil {
		return
	}
	began := u.opts.Clock.Now().Add(-u.now()).UTC().Truncate(time.Millisecond)
	if moved := began.Sub(b.Began).Abs(); moved > topics.MaxClockSkew && plausibleTime(began) && u.opts.ClockIsSet() {
		b.Corrected = b.Corrected || !b.Began.IsZero() && moved > maxRTCDrift
		b.Began = began
		u.putBoot(u.bootID(), b)
	}
}

// forgetOtherBoots is for when no record of theirs is left.
func (u *Uplink) forgetOtherBoots() {
	for id := range u.anchors {
		u.forgetBoot(id)
	}
	for id := range u.boots.byID {
		u.forgetBoot(id)
	}
}

// forgetEmptyBoots keeps those with an anchor, since no earlier boot may be placed after them.
func (u *Uplink) forgetEmptyBoots() {
	if len(u.boots.byID) < manyBoots {
		return
	}
	all, err := u.bootsInOrder()
	for _, b := range all {
		if _, anchored := u.anchors[b.id]; err == nil && !anchored && len(b.runIDs) == 0 {
			u.forgetBoot(b.id)
		}
	}
}

func (u *Uplink) forgetBoot(id string) {
	if id != u.bootID() {
		delete(u.anchors, id)
		delete(u.boots.byID, id)
		u.buffer.Delete(anchorPrefix + id)
		u.buffer.Delete(bootPrefix + id)
	}
}
