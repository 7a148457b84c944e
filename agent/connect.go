package agent

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/sampler"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// startIdentity leaves a.identity nil if the login comes straight from the settings, with no bundle or with --cert-file.
func (a *agent) startIdentity(c *settings.Settings) (err error) {
	o, managed := c.Identity()
	if !managed {
		return nil
	}
	o.Monotonic, o.Rand, o.Log = systemClock{}.Monotonic, newRand(), a.log
	o.Wake, o.Changed = a.wakeConnection.send, a.wantSample.send
	o.Inventory = func() topics.Inventory { return a.uplink.Inventory() }
	a.identity, err = identity.New(o)
	return err
}

// connect keeps the device connected until ctx ends, and reconnects when
// the identity wants another login or the settings change the timing.
func (a *agent) connect(ctx context.Context) {
	var current *connection
	for timer := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			if current != nil {
				<-current.done
			}
			if a.identity != nil {
				a.identity.Tick() // it saves any new credentials that worked on the last connection
			}
			return
		case <-a.wakeConnection:
		case <-timer.C:
		}
		login := a.nextLogin(timer)
		if current != nil && (current.login != login || current.timing != timingOf(a.settings.Load()) && !login.CertRequestOnly) {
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
		if a.identity == nil {
			continue
		}
		if why := a.identity.Status().Waiting; why != "" {
			a.uplink.Disconnected(errors.New("the device has not joined yet: " + why))
		}
	}
}

// staticLogin is a sentinel for the login that comes straight from the settings.
var staticLogin identity.Login

// nextLogin returns the login to use now, if any, and sets the timer for when that may change.
func (a *agent) nextLogin(timer *time.Timer) *identity.Login {
	if a.identity == nil {
		return &staticLogin
	}
	login, wait := a.identity.Tick()
	timer.Reset(wait)
	return login
}

func (a *agent) logIn(ctx context.Context, login *identity.Login) *connection {
	c := a.settings.Load()
	var s mqtt.Session = a.session()
	o, log := c.MQTT(), a.log
	switch {
	case login.CertRequestOnly:
		o, log = mqtt.ForDevice(login.Broker, login.Fleet, login.Name, time.Minute), zerolog.Nop() // the identity logs the outcome
		s = &loginSession{a.identity, login, nil}
	case login != &staticLogin:
		c = a.changeSettings(func(c *settings.Settings) *settings.Settings { return c.WithLogin(login) })
		a.uplink.LogInAs(c.Fleet, c.Name, sampler.ShowCertificate(c))
		o, s = c.MQTT(), &loginSession{a.identity, login, s}
	}
	o.Meter, o.Log = &a.meter, log

	conn := &connection{Session: s, login: login, timing: timingOf(c), done: make(chan struct{})}
	ctx, conn.stop = context.WithCancel(ctx)
	go func() {
		defer close(conn.done)
		mqtt.Run(ctx, o, conn)
	}()
	return conn
}

// connection is a session that is kept connected with one login and one timing.
type connection struct {
	mqtt.Session
	login  *identity.Login
	timing timing
	stop   context.CancelFunc
	done   chan struct{}
	// reconnecting says that the device is about to log in again, and so must send no goodbye, which would mark it as stopped.
	reconnecting atomic.Bool
	connected    atomic.Bool
}

// timing holds the settings that determine the keepalive. MQTT sets the keepalive only in CONNECT, so a change needs a new connection.
type timing struct {
	heartbeat, keepAlive time.Duration
	dailyBytes           int64
}

func timingOf(c *settings.Settings) timing { return timing{c.Heartbeat(), c.KeepAlive, c.DailyBytes} }

// probe returns an error if the next login's port cannot be reached. The current connection stays up meanwhile,
// since behind a firewall that drops packets, finding out takes longer than a device may be silent.
func (c *connection) probe(ctx context.Context, next *identity.Login) error {
	if !c.connected.Load() || next == nil || next.Broker.URL == c.login.Broker.URL {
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

func (c *connection) stopFor(next *identity.Login) {
	c.reconnecting.Store(next == nil || next.CertRequestOnly || next.Name == c.login.Name && next.Fleet == c.login.Fleet)
	c.stop()
	<-c.done
}

func (c *connection) Connected(out mqtt.Publisher) {
	c.connected.Store(true)
	c.Session.Connected(out)
}

func (c *connection) Disconnected(err error) {
	c.connected.Store(false)
	c.Session.Disconnected(err)
}

func (c *connection) Goodbye() *mqtt.Message {
	if c.reconnecting.Load() {
		return nil
	}
	return c.Session.Goodbye()
}
