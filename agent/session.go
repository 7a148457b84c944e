package agent

import (
	"net"

	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/internal/mqtt"
)

// session is the uplink's session, and also shows each new connection to the sampler.
type session struct {
	mqtt.Session
	sampler *sampler.Sampler
}

func (a *agent) session() session { return session{a.uplink, a.sampler} }

func (s session) Connected(out mqtt.Publisher) {
	localIP := ""
	if conn, ok := out.(*mqtt.Conn); ok {
		if addr, ok := conn.LocalAddr().(*net.TCPAddr); ok && addr.IP.IsGlobalUnicast() {
			localIP = addr.IP.String()
		}
	}
	s.sampler.Connected(out, localIP)
	s.Session.Connected(out)
}
