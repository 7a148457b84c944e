package agent

import (
	"net"

	"github.com/outvane/outvane/agent/internal/causes"
	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/internal/mqtt"
)

// session wraps the uplink's session. It also notifies the sampler of each new connection,
// and the outage tracker of each connection and disconnection.
type session struct {
	mqtt.Session
	sampler *sampler.Sampler
	outages *causes.Outages
}

func (a *agent) session() session { return session{a.uplink, a.sampler, a.causes.outages} }

func (s session) Connected(out mqtt.Publisher) {
	localIP := ""
	if conn, ok := out.(*mqtt.Conn); ok {
		if addr, ok := conn.LocalAddr().(*net.TCPAddr); ok && addr.IP.IsGlobalUnicast() {
			localIP = addr.IP.String()
		}
	}
	s.sampler.Connected(out, localIP)
	s.outages.Connected()
	s.Session.Connected(out)
}

func (s session) Disconnected(err error) {
	s.Session.Disconnected(err)
	s.outages.Disconnected(err)
}

// loginSession passes the events of one login's connections to the identity and to the uplink.
type loginSession struct {
	identity *identity.Machine
	login    *identity.Login
	uplink   mqtt.Session // nil if the login only requests a certificate
}

func (s *loginSession) Will() *mqtt.Message {
	if s.uplink == nil {
		return nil
	}
	return s.uplink.Will()
}

func (s *loginSession) Connected(out mqtt.Publisher) {
	s.identity.Connected(s.login, out)
	if s.uplink != nil {
		s.uplink.Connected(out)
	}
}

func (s *loginSession) Received(m mqtt.Message) {
	if !s.identity.Received(s.login, m) && s.uplink != nil {
		s.uplink.Received(m)
	}
}

func (s *loginSession) Disconnected(err error) {
	if s.uplink != nil {
		s.uplink.Disconnected(err)
	}
	s.identity.Disconnected(s.login, err)
}

func (s *loginSession) Goodbye() *mqtt.Message {
	if s.uplink == nil {
		return nil
	}
	return s.uplink.Goodbye()
}
