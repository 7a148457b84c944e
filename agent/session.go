package agent

import (
	"net"

	"github.com/outvane/outvane/agent/internal/causes"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/internal/mqtt"
)

// session is the uplink's session, and also shows each new connection to the sampler, and each outage to its record.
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
