package identity

import (
	"cmp"

	"github.com/outvane/outvane/topics"
)

// Problems says what is wrong, in human-readable text. Each field is empty while all is well.
type Problems struct {
	// Bundle is why the operator's file is not in use.
	Bundle string
	// Renewal is why a certificate that is due has not been replaced.
	Renewal string
	// Move is why the device has not followed a move order.
	Move string
	// Disk is why a restart would lose what is in use.
	Disk string
}

// Status is what the device says of its identity.
type Status struct {
	Problems Problems
	// Broker is zero for a device that has no CA with which to verify a move order.
	Broker topics.BrokerState
	// RenewsItself says that the bridge has signed the certificate.
	RenewsItself bool
	// Waiting is why a device that has yet to join has no name.
	Waiting string
}

// Status returns the present status.
func (m *Machine) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status()
}

func (m *Machine) status() Status {
	s := Status{Problems: Problems{
		Bundle: cmp.Or(m.file.unusable, m.file.problem), Renewal: m.renewal.problem, Move: m.move.problem, Disk: m.saving.problem,
	}}
	s.RenewsItself = m.record.Kept != nil && m.record.Kept.FromBridge
	switch kept := m.record.Kept; {
	case kept == nil:
		s.Waiting = cmp.Or(m.saving.problem, m.requestRetries.problem, "it is about to ask")
	case kept.Bundle.CA != "":
		s.Broker = topics.BrokerState{URL: m.o.Broker.At(m.address(*kept, kept.FromBridge)).String(), Move: m.newestMove()}
		if m.record.Order != nil {
			s.Broker.NotMoved = cmp.Or(m.move.problem, "it is trying the new address")
		}
	}
	return s
}

func (m *Machine) unlock() {
	if s := m.status(); s != m.notifiedStatus {
		m.notifiedStatus = s
		m.o.Changed()
	}
	m.mu.Unlock()
}
