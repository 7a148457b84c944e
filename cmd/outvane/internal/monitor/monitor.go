// Package monitor follows a fleet through the broker, as a viewer: it
// subscribes, and never publishes.
package monitor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const (
	keepAlive  = 8 * time.Second
	tickPeriod = 250 * time.Millisecond
)

// Options say what to follow.
type Options struct {
	Broker mqtt.Broker
	Fleet  string
	// Device is one device, or empty for all.
	Device string
	// Feed, if set, is told of every change.
	Feed *Feed
}

// Monitor keeps a [Fleet] current.
type Monitor struct {
	*Fleet
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Connect returns once it has subscribed. Only the first attempt may fail:
// after that the monitor reconnects, until it is closed.
func Connect(ctx context.Context, o Options) (*Monitor, error) {
	if _, err := o.Broker.Resolve(); err != nil {
		return nil, err
	}
	m := &Monitor{Fleet: NewFleet(o.Feed)}
	ctx, m.stop = context.WithCancel(ctx)
	s := session{m.Fleet, make(chan error, 1)}
	options := mqtt.Options{
		Broker: o.Broker, ClientID: mqtt.TemporaryClientID(), Subscribe: o.filters(),
		KeepAlive: keepAlive, MaxBackoff: 4 * time.Second, Meter: &mqtt.Meter{}, Log: zerolog.Nop(),
	}
	m.workers.Go(func() { mqtt.Run(ctx, options, s) })
	if err := <-s.first; err != nil {
		m.Close()
		return nil, fmt.Errorf("cannot connect to %s: %w", o.Broker, err)
	}
	m.workers.Go(func() {
		for sleepTick(ctx) {
			m.Tick(options.Meter.LastHeard())
		}
	})
	return m, nil
}

// filters returns the topic filters, with the retained kinds first. They are subscribed to in order,
// so mosquitto has sent its retained messages by the time that the last subscription is granted.
func (o Options) filters() (filters []string) {
	kinds := []topics.Kind{topics.KindState, topics.KindPresence, topics.KindSample, topics.KindEvent, topics.KindBacklog}
	if o.Feed != nil {
		kinds = append(kinds, o.Feed.kinds()...)
	}
	for _, kind := range kinds {
		filters = append(filters, topics.Topic{Fleet: o.Fleet, Device: cmp.Or(o.Device, "+"), Kind: kind}.String())
	}
	return filters
}

// Settle waits until every device has sent a sample or is overdue, for at most limit.
func (m *Monitor) Settle(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for sleepTick(ctx) && !m.settled() {
	}
}

// Close disconnects.
func (m *Monitor) Close() {
	m.stop()
	m.workers.Wait()
}

func sleepTick(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(tickPeriod):
		return true
	}
}

// session is the [mqtt.Session] of a viewer, which publishes nothing.
type session struct {
	*Fleet
	first chan error // how the first attempt ended
}

func (session) Will() *mqtt.Message    { return nil }
func (session) Goodbye() *mqtt.Message { return nil }

func (s session) Connected(mqtt.Publisher) {
	s.LinkUp()
	s.report(nil)
}

func (s session) Disconnected(err error) {
	s.LinkDown(cmp.Or(err, context.Canceled))
	s.report(err)
}

func (s session) report(err error) {
	select {
	case s.first <- err:
	default:
	}
}
