package uplink

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// However fast programs report, the bridge gets the latest values at a pace
// that stays under its limit on a device's messages.
const (
	flushGap     = 250 * time.Millisecond
	gapPerReport = 20 * time.Millisecond
)

// outgoing tracks what the bridge should hold of the reports.
type outgoing struct {
	sent      map[string]topics.Digest
	digest    topics.Digest            // of all in sent
	unsent    map[string]topics.Report // what to say of a key that is no longer held
	nextFlush time.Duration
	// owed holds the unsent keys that the bridge may have from before a restart or a resend.
	owed map[string]bool
}

func newOutgoing() outgoing {
	return outgoing{sent: map[string]topics.Digest{}, unsent: map[string]topics.Report{}, owed: map[string]bool{}}
}

// announced returns the digest for a sample. While a full link holds back part
// of the set it matches nothing, or the bridge would take that part for withdrawn.
func (o *outgoing) announced() topics.Digest {
	if len(o.owed) > 0 {
		return o.digest + 1
	}
	return o.digest
}

func (u *Uplink) markOwed(r topics.Report) {
	u.markUnsent(r)
	u.reports.owed[r.Key()] = true
}

func (u *Uplink) markUnsent(r topics.Report) {
	_, held := u.reports.held[r.Key()]
	if _, sent := u.reports.sent[r.Key()]; !held && !sent && !u.reports.owed[r.Key()] {
		delete(u.reports.unsent, r.Key()) // withdrawn before it ever left
		return
	}
	u.reports.unsent[r.Key()] = topics.Report{Object: r.Object, Source: r.Source, Withdrawn: true, Evicted: r.Evicted, Withdrawal: r.Withdrawal}
}

func (u *Uplink) tickReports() time.Duration {
	nextExpiry := u.tickExpiry()
	if len(u.reports.unsent) == 0 || u.conn.out == nil {
		return nextExpiry
	}
	if u.now() >= u.reports.nextFlush {
		u.flushReports()
	}
	return u.reports.nextFlush - u.now()
}

func (u *Uplink) flushReports() {
	o := &u.reports.outgoing
	o.nextFlush = u.now() + max(flushGap, gapPerReport*time.Duration(len(o.unsent)))
	// Those owed go first, so that a busy program cannot keep the set incomplete.
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(o.owed)), slices.Sorted(maps.Keys(o.unsent))) {
		if _, unsent := o.unsent[key]; !unsent {
			continue
		}
		payload, digest := u.encodeReport(o.unsent[key])
		if !u.publish(u.message(topics.KindReport, payload)) {
			return
		}
		o.noteSent(key, digest)
	}
}

// encodeReport returns the key's report, or its removal, whose digest is zero.
func (u *Uplink) encodeReport(key topics.Report) ([]byte, topics.Digest) {
	r, held := u.reports.held[key.Key()]
	if !held {
		payload, _ := topics.Encode(key)
		return payload, 0
	}
	payload, _ := topics.Encode(u.travelling(r)) // it has been checked
	return payload, topics.DigestOf(payload)
}

func (o *outgoing) noteSent(key string, digest topics.Digest) {
	o.digest ^= o.sent[key] ^ digest
	if o.sent[key] = digest; digest == 0 {
		delete(o.sent, key)
	}
	delete(o.unsent, key)
	delete(o.owed, key)
}

// resendReports sends the list of keys, and then every report.
func (u *Uplink) resendReports() {
	o := &u.reports.outgoing
	if len(o.owed) > 0 {
		return // on a narrow link, starting over would never end
	}
	all := u.reportsAndWithdrawals()
	index := topics.Index{Keys: []string{}}
	payloads := make([][]byte, len(all))
	for i, r := range all {
		var digest topics.Digest
		payloads[i], digest = u.encodeReport(r.Report)
		index.Keys, index.Digest = append(index.Keys, r.Key()), index.Digest^digest
	}
	opening, _ := topics.Encode(topics.Report{Index: &index})
	if !u.publish(u.message(topics.KindReport, opening)) {
		return
	}
	*o = newOutgoing()
	for i, r := range all {
		if u.publish(u.message(topics.KindReport, payloads[i])) {
			o.noteSent(r.Key(), topics.DigestOf(payloads[i]))
		} else {
			u.markOwed(r.Report)
		}
	}
}
