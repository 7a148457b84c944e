package uplink

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const refusedKey = "refused"

// refused is the state of the records that cannot be stored until someone changes
// a setting. They are deferred, so that the backlog passes them by. From time to
// time a trial sends a few, and each one that is stored resumes those around it.
type refused struct {
	savedRefusal
	due, wait  time.Duration
	trial      []pick
	logged     bool
	unanswered bool // the last trial got no ack, so the broker may not carry one of its records
}

// savedRefusal outlasts a restart, so that the condition stands and the link need not learn it all again.
type savedRefusal struct {
	Records []topics.Range `json:"records"`
	Reason  string         `json:"reason"`
	// Everything holds the words with which the receiver refuses every write.
	Everything string `json:"everything,omitempty"`
}

func (u *Uplink) loadRefused() {
	_ = json.Unmarshal(u.buffer.Get(refusedKey), &u.backlog.refused.savedRefusal) // there is seldom one
	u.buffer.Defer(u.backlog.refused.Records)
	u.reviewRefused()
}

// deferRefused keeps records in the buffer, and has the backlog skip them. The log and a condition give the reason.
func (u *Uplink) deferRefused(records []topics.Range, reason string) {
	if !u.buffer.Holds(records) {
		return
	}
	r := &u.backlog.refused
	u.buffer.Defer(records)
	r.Reason = cleanReason(reason)
	if len(r.Records) == 0 {
		r.wait = 0
		u.postponeTrial()
	}
	u.reviewRefused()
}

func cleanReason(reason string) string {
	return cmp.Or(input.Line(reason, input.MaxTextBytes), "the bridge gave no reason")
}

// reviewRefused follows a change among the deferred records.
func (u *Uplink) reviewRefused() {
	r, deferred := &u.backlog.refused, u.buffer.Deferred()
	if !u.buffer.Holds(deferred) {
		u.buffer.Resume(deferred)
		deferred, r.Reason = nil, ""
	}
	if kept := len(deferred) > 0; kept && !r.logged {
		u.opts.Log.Warn().Str("cause", r.Reason).Msg("refused records are kept on the device, and a few are tried from time to time")
	} else if !kept && r.logged {
		u.opts.Log.Info().Msg("no record is refused any more")
	}
	r.logged = len(deferred) > 0
	// New words alone are not worth a write.
	if !slices.Equal(deferred, r.Records) {
		r.Records = deferred
		u.saveRefused()
	}
}

// setEverythingRefused takes "" when the receiver takes writes.
func (u *Uplink) setEverythingRefused(words string) {
	r := &u.backlog.refused
	changed := (words == "") != (r.Everything == "")
	r.Everything = words
	if !changed {
		return
	}
	u.saveRefused()
	if words != "" {
		u.live.problem = "" // so that the log gets these words, also after an outage's
	}
}

func (u *Uplink) saveRefused() {
	r := &u.backlog.refused
	if len(r.Records) == 0 && r.Everything == "" {
		u.buffer.Delete(refusedKey)
		return
	}
	value, _ := json.Marshal(r.savedRefusal) // it holds only text and whole numbers
	u.buffer.Put(refusedKey, value)
}

// refusalAnswered runs once the store has taken an ack, and before the batch in flight is let go.
func (u *Uplink) refusalAnswered(ack topics.Ack) {
	r := &u.backlog.refused
	r.trial = slices.DeleteFunc(r.trial, func(p pick) bool {
		answered, settled := answerFor(ack, p.RunID, p.Seq)
		if settled {
			u.buffer.Resume(p.standsFor)
			r.due, r.wait = 0, 0
		}
		return answered
	})
	switch {
	case ack.Refused == topics.RefusedEverything:
		u.setEverythingRefused(cleanReason(ack.Reason))
	case ack.Refused.Defers():
		u.setEverythingRefused("")
		u.deferRefused(ack.Retry, ack.Reason)
		u.skipOldBacklog(ack)
	case len(ack.Stored) > 0:
		u.setEverythingRefused("")
	}
	if len(r.Records) > 0 {
		u.reviewRefused()
	}
}

// skipOldBacklog defers the rest of the backlog unsent if a batch was too old to
// its end. A trial finds where the storable part begins, for far fewer bytes.
func (u *Uplink) skipOldBacklog(ack topics.Ack) {
	b := u.backlog.answeredBy(ack)
	if ack.Refused != topics.RefusedOld || b == nil || b.trial || !b.endsIn(ack.Retry) || len(u.nextRecords(1)) == 0 {
		return
	}
	u.buffer.DeferAll()
	for _, record := range u.live.awaitingAck {
		u.buffer.Resume(u.rangeOf(record))
	}
	u.backlog.refused.due = 0
}
