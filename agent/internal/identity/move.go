package identity

import (
	"crypto/x509"
	"encoding/base64"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/topics"
)

func (m *Machine) newestMove() int64 {
	if m.record.Order != nil {
		return m.record.Order.Sequence
	}
	return m.record.Kept.Move
}

// receiveMove accepts only an order that the root CA has signed, so that neither the bridge nor the broker can forge one.
func (m *Machine) receiveMove(order topics.Move) {
	kept := m.record.Kept
	if kept == nil || order.Sequence <= m.newestMove() {
		return
	}
	signature, _ := base64.StdEncoding.DecodeString(order.Signature)
	signed := slices.ContainsFunc(bundle.Certificates(kept.Bundle.CA), func(root *x509.Certificate) bool {
		return root.CheckSignature(x509.ECDSAWithSHA256, order.Signed(kept.Bundle.Fleet), signature) == nil
	})
	if !signed {
		m.warnOnce(&m.badOrderProblem, "it is not signed by the fleet's authority", "ignoring an order to use another broker")
		return
	}
	m.o.Log.Info().Str("broker", order.Broker).Msg("the operator has ordered a move to another broker")
	m.record.Order, m.move = &order, attempts{}
}

func (m *Machine) tickMove() time.Duration {
	order := m.record.Order
	if order == nil {
		return never
	} else if wait := m.until(m.move.next); wait > 0 {
		return wait
	}
	kept := *m.record.Kept
	moved := kept
	moved.Bundle.Broker, moved.DevicePort, moved.Move, moved.Moved = order.Broker, order.DevicePort, order.Sequence, true
	switch given := m.o.Broker.GivenURL(); {
	case given != "" && slices.Contains(order.Addresses(), given):
		kept.Move = order.Sequence
		m.keep(kept)
	case given != "":
		m.warnOnce(&m.move.problem, "its broker setting overrides the bundle: remove that, or change it on the device", "not following the order to move")
	case m.address(moved, moved.FromBridge) == m.address(kept, kept.FromBridge):
		m.keep(moved)
	default:
		m.try(trial{credentials: moved, what: "the broker " + order.Broker, attempts: &m.move, needsAck: true})
	}
	return never
}
