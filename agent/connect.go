package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// startIdentity leaves a.identity nil if the settings give the login themselves.
func (a *agent) startIdentity(c *settings.Settings, changed func()) (err error) {
	o, managed := c.Identity()
	if !managed {
		return nil
	}
	a.wakeIdentity = newSignal()
	o.Monotonic, o.Rand, o.Log = systemClock{}.Monotonic, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())), a.log
	o.Wake, o.Changed = a.wakeIdentity.send, changed
	o.Inventory = func() topics.Inventory { return a.uplink.Inventory() }
	a.identity, err = identity.New(o)
	return err
}

// connect keeps the device connected until ctx ends, with whichever login its identity calls for.
func (a *agent) connect(ctx context.Context) {
	if a.identity == nil {
		mqtt.Run(ctx, a.mqttOptions(), a.session())
		return
	}
	var current *loginSession
	for timer := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			if current != nil {
				<-current.done
			}
			a.identity.Tick() // it saves what the last connection has proved
			return
		case <-a.wakeIdentity:
		case <-timer.C:
		}
		login, wait := a.identity.Tick()
		timer.Reset(wait)
		if current != nil && current.login != login {
			if err := current.probe(ctx, login); err != nil {
				a.identity.Disconnected(login, err)
				continue
			}
			current.stopFor(login)
			current = nil
		}
		if current == nil && login != nil {
			current = a.logIn(ctx, login)
		}
		if why := a.identity.Status().Waiting; why != "" {
			a.uplink.Disconnected(errors.New("the device has not joined yet: " + why))
		}
	}
}

func (a *agent) mqttOptions() mqtt.Options {
	o := a.settings.Load().MQTT()
	o.Meter, o.Log = &a.meter, a.log
	return o
}

func (a *agent) logIn(ctx context.Context, login *identity.Login) *loginSession {
	s := &loginSession{identity: a.identity, login: login, done: make(chan struct{})}
	var o mqtt.Options
	if login.AsksOnly {
		o = mqtt.ForDevice(login.Broker, login.Fleet, login.Name, time.Minute)
		o.Meter, o.Log = &a.meter, zerolog.Nop() // the identity says what came of it
	} else {
		c := a.settings.Load().WithLogin(login)
		a.settings.Store(c)
		a.uplink.LogInAs(c.Fleet, c.Name, sampler.ShowCertificate(c))
		o, s.uplink = a.mqttOptions(), a.session()
	}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		defer close(s.done)
		mqtt.Run(ctx, o, s)
	}()
	return s
}

// loginSession shows one login's connections to the identity, and to the uplink.
type loginSession struct {
	identity *identity.Machine
	login    *identity.Login
	uplink   mqtt.Session // nil if the login only asks
	stop     context.CancelFunc
	done     chan struct{}
	// staying says that the device is about to log in again, and so must not be taken for stopped.
	staying   atomic.Bool
	connected atomic.Bool
}

// probe says why the next login's port cannot be reached. This one stays connected meanwhile,
// since behind a firewall that drops packets, finding out takes longer than a device may be silent.
func (s *loginSession) probe(ctx context.Context, next *identity.Login) error {
	if !s.connected.Load() || next == nil || next.Broker.URL == s.login.Broker.URL {
		return nil
	}
	endpoint, err := next.Broker.Resolve()
	if err != nil || endpoint.URL.Scheme != "mqtts" { // a WebSocket may go through a proxy
		return err
	}
	socket, err := endpoint.DialTCP(ctx)
	if err != nil {
		return err
	}
	return socket.Close()
}

func (s *loginSession) stopFor(next *identity.Login) {
	s.staying.Store(next == nil || next.AsksOnly || next.Name == s.login.Name && next.Fleet == s.login.Fleet)
	s.stop()
	<-s.done
}

func (s *loginSession) Will() *mqtt.Message {
	if s.uplink == nil {
		return nil
	}
	return s.uplink.Will()
}

func (s *loginSession) Connected(out mqtt.Publisher) {
	s.connected.Store(true)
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
	s.connected.Store(false)
	if s.uplink != nil {
		s.uplink.Disconnected(err)
	}
	s.identity.Disconnected(s.login, err)
}

func (s *loginSession) Goodbye() *mqtt.Message {
	if s.uplink == nil || s.staying.Load() {
		return nil
	}
	return s.uplink.Goodbye()
}
