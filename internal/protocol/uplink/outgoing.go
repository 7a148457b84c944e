package uplink

import (
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/protocol/flow"
	"github.com/outvane/outvane/topics"
)

// However fast programs report and the link is, the bridge gets the latest
// values at a pace that stays under its limit on a device's messages.
const (
	flushGap     = 250 * time.Millisecond
	gapPerReport = 20 * time.Millisecond
)

// These are sent like reports, whose keys all have slashes.
const (
	indexKey = "index"
	listKey  = "list"
)

// outgoing tracks what the bridge should hold of the reports.
type outgoing struct {
	sent   map[string]sentReport
	digest topics.Digest // of all in sent
	unsent map[string]change
	// owed holds the keys without which the bridge's set is incomplete: after a restart, a break or a loss.
	owed map[string]bool
	// setAside has the size of each report that the broker does not carry, and no bridge takes in parts.
	setAside map[string]int

	changes   uint64
	nextFlush time.Duration
	index     []byte // opens a resend, and goes before any report
	resentAt  uint64 // the number of the last record before that resend
	partBytes int    // the largest part of the report that goes in parts
	// sampleDue asks for a sample once nothing is owed, which shows the bridge that it has all.
	sampleDue bool
}

// A change is a report, or its removal, that has yet to be sent.
type change struct {
	number  uint64
	removal topics.Report // what to say if the key is no longer held
	payload []byte        // if an index has promised these very bytes
}

type sentReport struct {
	digest     topics.Digest
	size       int    // of its largest message
	after      uint64 // the number of the last record before it
	connection string
	confirmed  bool
}

func newOutgoing() outgoing {
	return outgoing{sent: map[string]sentReport{}, unsent: map[string]change{}, owed: map[string]bool{}, setAside: map[string]int{}}
}

// setDigest fills in a sample's digests. While part of the set is owed, its
// digest is made to match nothing. Otherwise the bridge would take that part for withdrawn.
func (o *outgoing) setDigest(digests *topics.Digests) {
	digests.Reports = o.digest
	if len(o.owed) > 0 || o.index != nil {
		digests.Reports, digests.Sending, o.sampleDue = o.digest+1, true, true
	}
}

func (u *Uplink) markOwed(r topics.Report) {
	u.reports.owed[r.Key()] = true
	u.markUnsent(r)
}

func (u *Uplink) markUnsent(r topics.Report) {
	o, key := &u.reports.outgoing, r.Key()
	_, held := u.reports.sendable[key]
	if _, sent := o.sent[key]; !held && !sent && !o.owed[key] && !u.inParts(key) {
		delete(o.unsent, key) // withdrawn before it ever left
		return
	}
	o.changes++
	o.unsent[key] = change{number: o.changes, removal: topics.Report{Object: r.Object, Source: r.Source, Withdrawn: true, Evicted: r.Evicted, Withdrawal: r.Withdrawal}}
}

func (u *Uplink) inParts(key string) bool {
	current, found := u.link.InParts()
	return found && current == key
}

// dropParts is for a bridge that has been rolled back to the first release.
func (u *Uplink) dropParts() {
	key, found := u.link.InParts()
	if !found {
		return
	}
	u.link.DropParts()
	u.link.Add(key)
	if _, unsent := u.reports.unsent[key]; !unsent {
		delete(u.reports.owed, key) // its digest will show the loss
	}
}

// sendList answers the bridge's question for the assignments that the device holds.
func (u *Uplink) sendList() {
	u.link.AddFirst(listKey)
	u.opts.Wake()
}

func (u *Uplink) tickReports() time.Duration {
	o, nextExpiry := &u.reports.outgoing, u.tickExpiry()
	u.retrySetAside()
	if u.untilFlush() <= 0 {
		u.queueReports()
	}
	if o.sampleDue && len(o.owed) == 0 && o.index == nil && u.conn.out != nil {
		o.sampleDue = false
		u.wantLiveSample()
	}
	return nextExpiry
}

func (u *Uplink) untilFlush() time.Duration {
	if len(u.reports.unsent) == 0 || u.conn.out == nil {
		return never
	}
	return u.reports.nextFlush - u.now()
}

// queueReports puts those owed first, so that a busy program cannot keep the set incomplete.
func (u *Uplink) queueReports() {
	o := &u.reports.outgoing
	o.nextFlush = u.now() + max(flushGap, gapPerReport*time.Duration(len(o.unsent)))
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(o.owed)), slices.Sorted(maps.Keys(o.unsent))) {
		u.link.Add(key)
	}
}

// queueReportsOnConnect counts what changed offline as owed, or the bridge would take the older reports for current.
func (u *Uplink) queueReportsOnConnect() {
	for key := range u.reports.unsent {
		u.reports.owed[key] = true
	}
	u.reports.sampleDue = false
	u.queueReports()
}

// flushReports is for the end of a run, and does not wait for the window.
func (u *Uplink) flushReports() {
	for u.queueReports(); u.sendNextReport(); {
	}
}

// reportsInterrupted follows the end of a connection.
func (u *Uplink) reportsInterrupted() {
	for _, key := range slices.Sorted(maps.Keys(u.reports.sent)) {
		switch r := u.reports.sendable[key]; {
		case u.inParts(key):
			u.reports.owed[key] = true
		case r != nil && !u.reports.sent[key].confirmed:
			u.markOwed(r.Report)
		}
	}
}

// messageFor returns what is to be sent for a key now. A report that must wait is queued again at the next flush.
func (u *Uplink) messageFor(key string) (flow.Message, bool) {
	o := &u.reports.outgoing
	switch key {
	case listKey:
		list := u.listAssignments()
		return flow.Message{Kind: topics.KindAssigned, Payload: list, Version: uint64(topics.DigestOf(list))}, true
	case indexKey:
		return flow.Message{Kind: topics.KindReport, Payload: o.index, Version: uint64(topics.DigestOf(o.index))}, o.index != nil
	}
	c, unsent := o.unsent[key]
	if !unsent || o.index != nil {
		return flow.Message{}, false
	}
	m := flow.Message{Kind: topics.KindReport, Payload: c.payload, Version: c.number}
	if m.Payload == nil {
		m.Payload = u.encodeReport(key)
	}
	m.Payload = u.orPlaceholder(key, m.Payload)
	mayBeSplit := !u.link.bridgeKnown && !u.opts.BrokerDelivery && len(m.Payload) > u.pieceBytes()
	return m, !mayBeSplit
}

// encodeReport returns a key's report, or its removal.
func (u *Uplink) encodeReport(key string) []byte {
	r := u.reports.unsent[key].removal
	if held := u.reports.sendable[key]; held != nil {
		r = u.wireForm(held)
	}
	payload, _ := topics.Encode(r) // it has been checked
	return payload
}

// pieceSent follows each piece that is published.
func (u *Uplink) pieceSent(p flow.Piece[string]) {
	o, size := &u.reports.outgoing, len(p.Payload)
	if p.IsPart {
		size = max(size, o.partBytes)
		o.partBytes = size
	}
	if !p.Last {
		return
	}
	if p.IsPart {
		o.partBytes = 0
	}
	switch p.Key {
	case listKey:
	case indexKey:
		if o.index != nil {
			o.index = nil
			u.queueReports()
		}
	default:
		s := sentReport{digest: topics.DigestOf(p.Whole.Payload), size: size, after: u.seq, connection: u.conn.id}
		if _, held := u.reports.sendable[p.Key]; !held && o.unsent[p.Key].number == p.Whole.Version {
			s.digest = 0 // it was the removal
		}
		o.noteSent(p.Key, s, p.Whole.Version)
	}
}

func (o *outgoing) noteSent(key string, s sentReport, number uint64) {
	o.digest ^= o.sent[key].digest ^ s.digest
	if o.sent[key] = s; s.digest == 0 {
		delete(o.sent, key)
	}
	if o.unsent[key].number == number {
		delete(o.unsent, key)
	}
	delete(o.owed, key)
}

func (u *Uplink) reportConfirmed(p flow.Piece[string]) {
	if s, sent := u.reports.sent[p.Key]; sent && p.Last && s.digest == topics.DigestOf(p.Whole.Payload) {
		s.confirmed = true
		u.reports.sent[p.Key] = s
	}
}
