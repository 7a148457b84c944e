package remote

import (
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/protocol/uplink"
)

const (
	// minGap between the two acks lets a change that crashes the agent do so while it is on trial.
	minGap = 3 * time.Second
	// A trial's time limit is minTime, plus this many heartbeats and round trips.
	minTime         = 45 * time.Second
	trialHeartbeats = 4
	trialRoundTrips = 20
	// maxWait, plus trialHeartbeats heartbeats, bounds the wait for an ack before a trial. The kept settings may be why none comes.
	maxWait = time.Hour
)

// A trial compares a change with the settings before it.
type trial struct {
	change
	stage       stage
	currentTest ackTest
	// After going back, the old settings must pass the same test in the same time, so that the comparison is fair.
	initialTest         ackTest
	timeLimit, deadline time.Duration
	// linkWorked is false for a trial that began with no ack. Such trials recur for as long as an outage lasts,
	// so neither a lack of acks nor a power cut counts against the change.
	linkWorked bool
}

type stage int

const (
	// waiting is the wait for an ack under the old settings, since a trial on a dead link would prove nothing.
	waiting stage = iota
	trying
	// comparing runs the old settings again after a failure. The change is to blame only if acks come now.
	comparing
)

func (m *Machine) advance(link uplink.Progress) Next {
	t, now := m.trial, m.Now()
	passed, next := t.currentTest.advance(now, link)
	switch late := now >= t.deadline; {
	case !passed && !late:
		if left := t.deadline - now; next.Wait == 0 || left < next.Wait {
			next.Wait = left
		}
		return next
	case t.stage == waiting:
		t.linkWorked = passed
		m.begin(link)
	case t.stage == trying && passed:
		m.keep(t.change)
	case t.stage == trying && !t.linkWorked:
		m.postpone(t.change, "no acks came before the change, nor after it")
	case t.stage == trying:
		m.revert()
	case passed:
		m.failTrial(1, fmt.Sprintf("acks did not keep coming in %v with the new settings, and did after reverting", t.timeLimit.Round(time.Second)))
	default:
		m.postpone(t.change, "no acks came with the new settings, nor after reverting")
	}
	if m.trial == nil {
		return Next{}
	}
	return m.advance(link)
}

// begin first stores the trial as failed, so that a crash counts against the change. Any other end of the trial corrects the record.
func (m *Machine) begin(link uplink.Progress) {
	t := m.trial
	if t.linkWorked {
		if err := m.record.withStrikes(t.change, 1, "the agent crashed or lost power with the new settings").write(m.Disk); err != nil {
			m.postpone(t.change, "it cannot be stored: "+err.Error())
			return
		}
	}
	c := t.next.settings
	// The second sample is the next heartbeat, so the link has been idle for as long as it ever will be.
	t.initialTest = ackTest{acksLeft: 2, gap: max(minGap, c.Heartbeat()/2), oneConnection: c.KeepAlive != 0 && c.KeepAlive != m.base.settings.KeepAlive}
	t.timeLimit = minTime + trialHeartbeats*c.Heartbeat() + trialRoundTrips*link.RoundTrip
	t.stage, t.currentTest, t.deadline = trying, t.initialTest, m.Now()+t.timeLimit
	m.Log.Info().Str("edgeConfig", t.name).Int64("generation", t.generation).Bool("removed", t.wanted == 0).Msg("trying a change of settings")
}

func (m *Machine) revert() {
	t := m.trial
	t.stage, t.currentTest, t.deadline = comparing, t.initialTest, m.Now()+t.timeLimit
	t.currentTest.asks = m.base.settings.Heartbeat() > t.next.settings.Heartbeat()
	m.Log.Warn().Str("edgeConfig", t.name).Stringer("after", t.timeLimit).Msg("no acks come with the new settings; reverting")
	m.correctRecord()
}

// failTrial ends a trial for which the change is to blame.
func (m *Machine) failTrial(strikes int, message string) {
	t := m.trial
	m.record, m.trial, m.planAt = m.record.withStrikes(t.change, strikes, message), nil, 0
	m.Log.Warn().Str("edgeConfig", t.name).Str("cause", message).Bool("givenUp", m.record.failure(t.id).final()).Msg("a trial of settings has failed")
	m.correctRecord()
}

// abandon ends the trial, if there is one, with no verdict.
func (m *Machine) abandon() {
	if m.OnTrial() {
		m.correctRecord()
	}
	m.trial, m.planAt = nil, 0
}

func (m *Machine) correctRecord() {
	if err := m.save(m.record); err != nil {
		m.Log.Error().Err(err).Msg("cannot store the end of a trial of settings")
	}
}

// ackTest tests the link: it waits for acks of new samples. Each sample must be made at least gap after the previous ack.
type ackTest struct {
	acksLeft int
	gap      time.Duration
	// oneConnection requires the acks to come on one connection, since a bad keepalive loses the connection between samples.
	oneConnection bool
	// asks requests each later sample at once, where the next heartbeat is too far off. The first sample is always requested.
	asks bool

	markAt time.Duration
	// mark, unless zero, is the progress when the wait for the next ack began.
	mark uplink.Progress
	// connection is the one on which the previous ack came.
	connection string
}

func (p *ackTest) advance(now time.Duration, link uplink.Progress) (passed bool, next Next) {
	if p.mark.RunID != "" && p.mark.RunID != link.RunID {
		p.mark = uplink.Progress{RunID: link.RunID} // the agent has restarted for the change, and counts from 1
	}
	if p.mark.RunID != "" && link.Acked > p.mark.Made {
		if !p.oneConnection || p.connection == "" || p.connection == link.Connection {
			p.acksLeft--
		}
		p.mark, p.markAt, p.connection = uplink.Progress{}, now+p.gap, link.Connection
	}
	switch {
	case p.acksLeft == 0:
		return true, next
	case now < p.markAt:
		next.Wait = p.markAt - now
	case p.mark.RunID == "":
		p.mark, next.WantSample = link, p.asks || p.connection == ""
	}
	return false, next
}
