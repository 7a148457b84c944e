package uplink

import (
	"maps"
	"slices"
	"strings"

	"github.com/outvane/outvane/topics"
)

// resendReports sends the list of keys, and then every report.
func (u *Uplink) resendReports(ask topics.Resync) {
	o := &u.reports.outgoing
	// On a narrow link starting over would never end, and on a long one the question may predate the last answer.
	if len(o.owed) > 0 || o.index != nil || ask.Seq != 0 && ask.Seq <= o.resentAt {
		return
	}
	if !ask.State { // a bridge that asks for the state too has restarted, so nothing was lost on the way
		u.noteMissing(slices.Collect(maps.Values(o.sent)))
	}
	u.link.DropParts()
	clear(o.sent)
	clear(o.unsent)
	o.digest, o.resentAt = 0, u.seq
	index := topics.Index{Keys: []string{}}
	for _, r := range u.sendableReports() {
		u.markOwed(r.Report)
		c := o.unsent[r.Key()]
		c.payload = u.orPlaceholder(r.Key(), u.encodeReport(r.Key()))
		o.unsent[r.Key()] = c
		index.Keys, index.Digest = append(index.Keys, r.Key()), index.Digest^topics.DigestOf(c.payload)
	}
	if opening, _ := topics.Encode(topics.Report{Index: &index}); u.link.bridgeTakesParts || u.brokerAllows(len(opening)) {
		o.index = opening
		u.link.AddFirst(indexKey)
	}
}

// resendDifference sends what the bridge lacks, and takes back what it should not have.
func (u *Uplink) resendDifference(ask topics.Resync) {
	o := &u.reports.outgoing
	if o.index != nil || ask.Seq <= o.resentAt {
		return
	}
	var missing []sentReport
	for _, r := range u.sendableReports() {
		key := r.Key()
		s, sent := o.sent[key]
		switch c, unsent := o.unsent[key]; {
		case u.inParts(key), sent && s.after >= ask.Seq: // the bridge could not have had it yet
		case unsent && ask.Held[key] == topics.DigestOf(u.encodeReport(key)):
			o.noteSent(key, sentReport{digest: ask.Held[key], confirmed: true}, c.number)
		case ask.Held[key] == s.digest:
			u.noteCarried(s.size)
		default:
			missing = append(missing, s)
			u.markOwed(r.Report)
			o.sampleDue = true
		}
	}
	u.noteMissing(missing)
	for _, key := range slices.Sorted(maps.Keys(ask.Held)) {
		_, unsent := o.unsent[key]
		if r, valid := parseReportKey(key); valid && !unsent && u.reports.sendable[key] == nil {
			r.Evicted = true // no program has asked for this
			u.markOwed(r)
		}
	}
}

// noteMissing blames the largest of the reports that the broker has confirmed on this connection, and the bridge lacks.
func (u *Uplink) noteMissing(missing []sentReport) {
	largest := 0
	for _, s := range missing {
		if s.connection == u.conn.id {
			largest = max(largest, s.size)
		}
	}
	if largest > 0 {
		u.noteLoss(&u.link.dropLimit, largest)
	}
}

func parseReportKey(key string) (r topics.Report, valid bool) {
	i := strings.LastIndexByte(key, '/')
	object, err := topics.ParseObjectRef(key[:max(i, 0)])
	r = topics.Report{Object: object, Source: key[i+1:]}
	return r, err == nil && r.Validate() == nil
}
