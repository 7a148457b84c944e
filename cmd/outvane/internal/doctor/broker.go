package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/topics"
)

// subscriber is a connection to the broker that records what passes between the bridge and the devices.
type subscriber struct {
	conn    connection
	changed chan struct{}

	mu   sync.Mutex
	seen seen
}

// connection is what is used of an [mqtt.Conn].
type connection interface {
	Done() <-chan struct{}
	Err() error
	RoundTrip() time.Duration
	Close()
}

// seen is what a subscriber has received so far.
type seen struct {
	anything, probe bool
	// online, sampled and acked each name the last device seen with an online presence, a sample and an ack.
	online, sampled string
	acked           string
	ack             topics.Ack
	ackedAt         time.Time
}

func (s *subscriber) receive(m mqtt.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	got := &s.seen
	got.anything = true
	switch topic, _ := topics.Parse(m.Topic); topic.Kind {
	case topics.KindPresence:
		var presence topics.Presence
		if json.Unmarshal(m.Payload, &presence) == nil && presence.Online {
			got.online = topic.Device
		}
	case topics.KindSample:
		got.sampled = topic.Device
	case topics.KindAck:
		var ack topics.Ack
		if json.Unmarshal(m.Payload, &ack) == nil {
			got.acked, got.ack, got.ackedAt = topic.Device, ack, time.Now()
		}
	default:
		got.probe = got.probe || strings.HasSuffix(m.Topic, "/probe")
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

var errTimeout = errors.New("nothing came")

// await waits until enough is true of what has been received. Otherwise the error says why it gave up.
func (s *subscriber) await(ctx context.Context, limit time.Duration, enough func(seen) bool) (seen, error) {
	for timeout := time.After(limit); ; {
		s.mu.Lock()
		got := s.seen
		s.mu.Unlock()
		if enough(got) {
			return got, nil
		}
		select {
		case <-s.changed:
		case <-timeout:
			return got, errTimeout
		case <-s.conn.Done():
			return got, s.conn.Err()
		case <-ctx.Done():
			return got, ctx.Err()
		}
	}
}

func (s *subscriber) close() {
	if s != nil {
		s.conn.Close()
	}
}

func lostBroker(err error) Finding {
	return newFinding(Broken, "lost the broker (%v): stop whatever else uses this identity, or give that its own with outvane enroll --viewer", err)
}

// acl checks that the broker refuses a forbidden message, and lets this login read the fleet.
// It goes by what is delivered, since a broker also acknowledges a message that its ACL drops.
func (c *checker) acl(ctx context.Context) Finding {
	aclErr := aclcheck.Try(ctx, c.Broker, c.Fleet)
	open := errors.Is(aclErr, aclcheck.ErrNotEnforced)
	switch anonymous := c.Broker.Username == "" && c.endpoint.Certificate() == nil; {
	case open && !anonymous:
		return newFinding(Broken, "%v: %s", aclErr, aclcheck.Fix)
	case aclErr != nil && !open && !errors.Is(aclErr, aclcheck.ErrHungUp):
		return newFinding(Broken, "cannot log in: %v", aclErr)
	}
	// The operator may publish on this topic, and so receives a message even if no bridge runs.
	echo := strings.TrimSuffix(topics.Probe(c.Fleet), "bridge/probe") + "doctor"
	var filters []string
	for _, kind := range []topics.Kind{topics.KindPresence, topics.KindSample, topics.KindAck} {
		filters = append(filters, topics.Topic{Fleet: c.Fleet, Device: cmp.Or(c.Device, "+"), Kind: kind}.String())
	}
	s := &subscriber{changed: make(chan struct{}, 1)}
	conn, err := mqtt.Dial(ctx, mqtt.Options{
		Broker: c.Broker, ClientID: mqtt.TemporaryClientID(), KeepAlive: time.Minute, QueueBytes: 1 << 10,
		Subscribe: slices.Concat(filters, []string{topics.Probe(c.Fleet), echo}),
	}, nil, s.receive)
	if err != nil {
		return newFinding(Broken, "cannot log in: %v", err)
	}
	c.subscriber, s.conn = s, conn
	conn.Publish(mqtt.Message{Topic: echo})
	switch _, err := s.await(ctx, c.probeWait(), func(got seen) bool { return got.anything }); {
	case errors.Is(err, errTimeout):
		return newFinding(Broken, "logged in, and receives no message from the fleet %s: check --fleet, and that the broker has loaded an ACL that lets this identity read it", c.Fleet)
	case err != nil:
		return lostBroker(err)
	case open:
		return newFinding(Warning, "anybody may read and write every topic: beyond a trial, use a broker from outvane init")
	case aclErr != nil:
		return newFinding(Warning, "logged in, and may read the fleet; %v: see in its log that it was the ACL", aclErr)
	}
	return newFinding(OK, "logged in, and may read the fleet; a forbidden message is refused")
}

// probeWait is many times the half second between a bridge's probes, and allows for a slow link.
func (c *checker) probeWait() time.Duration {
	return min(c.Wait, 15*time.Second) + 2*c.subscriber.conn.RoundTrip()
}

func (c *checker) bridge(ctx context.Context) Finding {
	switch _, err := c.subscriber.await(ctx, c.probeWait(), func(got seen) bool { return got.probe }); {
	case errors.Is(err, errTimeout):
		// Only the leader connects, so missing rights look like a missing bridge.
		if c.Cluster != nil && c.BridgeUser != "" && c.crds(ctx).Result == OK {
			if rights := c.rbac(ctx); rights.Result == Broken {
				return newFinding(Broken, "no bridge of the fleet %s is heard, and %s", c.Fleet, rights.Text)
			}
		}
		return newFinding(Broken, "no bridge of the fleet %s is heard: start outvane-bridge. If it runs, see its log: it connects only once it holds its Lease (--as checks its rights), and its ACL must let it write %s", c.Fleet, topics.Probe(c.Fleet))
	case err != nil:
		return lostBroker(err)
	}
	return newFinding(OK, "is connected")
}

func (c *checker) ack(ctx context.Context) Finding {
	if got, _ := c.subscriber.await(ctx, 0, func(seen) bool { return true }); c.Device+got.online+got.sampled+got.acked == "" {
		return newFinding(Skipped, "no device is connected")
	}
	got, err := c.subscriber.await(ctx, c.Wait, func(got seen) bool { return got.acked != "" })
	switch skew := got.ackedAt.Sub(got.ack.Time).Abs(); {
	case errors.Is(err, errTimeout) && got.sampled != "":
		return newFinding(Broken, "%s sends samples, and gets no ack: see the bridge's log, and check that its ACL lets it read devices/# and write control/#", got.sampled)
	case errors.Is(err, errTimeout):
		return newFinding(Broken, "%s has sent no sample in %v: run outvane doctor --bundle on the device, or raise --wait if it sends seldom", cmp.Or(c.Device, got.online), c.Wait)
	case err != nil:
		return lostBroker(err)
	case len(got.ack.Stored) == 0 && got.ack.Reason != "":
		return newFinding(Warning, "the bridge answers %s, and says: %s: see its log if that lasts", got.acked, got.ack.Reason)
	case skew > topics.MaxClockSkew+c.subscriber.conn.RoundTrip():
		return newFinding(Warning, "the bridge acks %s, but its clock and this machine's differ by %v: switch on NTP on both", got.acked, skew.Round(time.Second))
	}
	return newFinding(OK, "the bridge acks %s", got.acked)
}
