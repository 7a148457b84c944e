package uplink

import "github.com/outvane/outvane/topics"

// LogInAs sets the name under which all is sent from the next connection on, the backlog too. Call it while
// disconnected. The state is the first thing sent, so amend puts in it what depends on the certificate.
func (u *Uplink) LogInAs(fleet, device string, amend func(*topics.State)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.opts.Fleet, u.opts.Device = fleet, device
	state := u.state
	amend(&state)
	if payload, err := topics.Encode(state); err == nil {
		u.state, u.statePayload, u.stateDigest = state, payload, topics.DigestOf(payload)
	}
}

// Inventory returns that of the state.
func (u *Uplink) Inventory() topics.Inventory {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.state.Inventory
}
