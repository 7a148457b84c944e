package causes

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// Reboots weighs the kernel's and the hardware's evidence against the note that the agent's last run left.
type Reboots struct {
	pstore pstore
	reset  reset

	mu           sync.Mutex
	note         note
	lastNoteRead bool // true once Explain has read the last run's note
}

// note is written when a run starts, and when it stops.
type note struct {
	BootID string `json:"bootId"`
	// Stopped is true once the run has been asked to stop, and Shutdown if the whole machine was going down.
	Stopped  bool `json:"stopped,omitempty"`
	Shutdown bool `json:"shutdown,omitempty"`
	// Panics are the records that pstore had in this boot, if PstoreRead.
	Panics     []topics.Digest `json:"panics,omitempty"`
	PstoreRead bool            `json:"pstoreRead,omitempty"`
	Excerpts   bool            `json:"excerpts,omitempty"`
	Reboot     *topics.Reboot  `json:"reboot,omitempty"`
}

// NewReboots reads the evidence.
func NewReboots(h Host, bootID string) *Reboots {
	p := h.readPstore()
	n := note{BootID: bootID, Panics: slices.Sorted(maps.Keys(p.panics)), PstoreRead: p.complete, Excerpts: p.excerpts}
	return &Reboots{pstore: p, reset: h.readReset(), note: n}
}

// Explain is [uplink.Options.ExplainReboot].
func (r *Reboots) Explain(lastBootID string, stored []byte) ([]byte, *topics.Reboot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var last note
	if json.Unmarshal(stored, &last) != nil || last.BootID != lastBootID { // a release that leaves no note has run since
		last = note{}
	}
	r.lastNoteRead, r.note.Reboot = true, last.Reboot
	if lastBootID != "" && lastBootID != r.note.BootID {
		cause, detail := r.findCause(last)
		r.note.Reboot = &topics.Reboot{Cause: cause, Detail: input.Clip(detail), AgentStopped: last.Stopped}
	}
	return r.encode(), r.note.Reboot
}

// findCause returns the cause of the reboot. It tries the strongest evidence first.
func (r *Reboots) findCause(last note) (topics.RebootCause, string) {
	panicked, reason, noPanic := r.newPanic(last)
	switch {
	case panicked:
		return topics.RebootPanic, cmp.Or(reason, "pstore has a record of a panic")
	case last.Shutdown: // before the watchdog, through which many boards do an ordinary reboot
		return topics.RebootClean, "the system stopped the agent on its way down"
	case last.BootID == "":
		return topics.RebootUnknown, "the agent's last run left no note of how it ended"
	case last.Stopped:
		return topics.RebootUnknown, "the agent had been stopped, and saw no shutdown"
	case r.reset.watchdog != "":
		return topics.RebootWatchdog, r.reset.watchdog
	case r.reset.power != "":
		return topics.RebootPowerLoss, "there was no shutdown, and " + r.reset.power
	case r.reset.overheated != "":
		return topics.RebootUnknown, "there was no shutdown, and " + r.reset.overheated
	case !noPanic:
		return topics.RebootUnknown, "there was no shutdown: the power may have failed, but pstore cannot rule out a panic"
	case !r.reset.watchdogRuledOut:
		return topics.RebootUnknown, "there was no shutdown and no panic: the power may have failed, but the watchdog does not report its resets"
	}
	return topics.RebootPowerLoss, "there was no shutdown, no panic and no watchdog reset, so the power failed or someone reset the device"
}

// newPanic looks for a record that was not there in the last boot. Records outlast many boots, and their dates prove nothing.
func (r *Reboots) newPanic(last note) (panicked bool, reason string, ruledOut bool) {
	if !last.PstoreRead || last.Excerpts != r.note.Excerpts {
		return false, "", false
	}
	ruledOut = r.pstore.complete && r.pstore.working
	for _, digest := range r.note.Panics {
		switch recorded := r.pstore.panics[digest]; {
		case slices.Contains(last.Panics, digest):
		case recorded == unreadable:
			ruledOut = false
		default:
			panicked, reason = true, cmp.Or(reason, recorded)
		}
	}
	return panicked, reason, ruledOut && !panicked
}

// Last says why the boot before this one ended, or returns nil.
func (r *Reboots) Last() *topics.Reboot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.note.Reboot
}

// Stopping returns the note of a run that is stopping, or nil if the last run's note is still unread.
func (r *Reboots) Stopping(shutdown bool) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.note.Stopped, r.note.Shutdown = true, shutdown; !r.lastNoteRead {
		return nil
	}
	return r.encode()
}

func (r *Reboots) encode() []byte {
	stored, _ := json.Marshal(r.note) // it holds only text and flags
	return stored
}
