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

// ear is a login that notes what passes between the bridge and the devices.
type ear struct {
	conn *mqtt.Conn
	news chan struct{}

	mu    sync.Mutex
	heard heard
}

type heard struct {
	anything, probe bool
	// online is a device whose retained presence says so, and sampled one that has spoken since.
	online, sampled string
	acked           string
	ack             topics.Ack
	ackedAt         time.Time
}

func (r *ear) note(m mqtt.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := &r.heard
	h.anything = true
	switch topic, _ := topics.Parse(m.Topic); topic.Kind {
	case topics.KindPresence:
		var presence topics.Presence
		if json.Unmarshal(m.Payload, &presence) == nil && presence.Online {
			h.online = topic.Device
		}
	case topics.KindSample:
		h.sampled = topic.Device
	case topics.KindAck:
		var ack topics.Ack
		if json.Unmarshal(m.Payload, &ack) == nil {
			h.acked, h.ack, h.ackedAt = topic.Device, ack, time.Now()
		}
	default:
		h.probe = h.probe || strings.HasSuffix(m.Topic, "/probe")
	}
	select {
	case r.news <- struct{}{}:
	default:
	}
}

var errSilence = errors.New("nothing came")

// await returns what has been heard once enough accepts it, or else why it never did.
func (r *ear) await(ctx context.Context, limit time.Duration, enough func(heard) bool) (heard, error) {
	for timeout := time.After(limit); ; {
		r.mu.Lock()
		h := r.heard
		r.mu.Unlock()
		if enough(h) {
			return h, nil
		}
		select {
		case <-r.news:
		case <-timeout:
			return h, errSilence
		case <-r.conn.Done():
			return h, r.conn.Err()
		case <-ctx.Done():
			return h, ctx.Err()
		}
	}
}

func (r *ear) close() {
	if r != nil {
		r.conn.Close()
	}
}

func lost(err error) Finding {
	return found(Broken, "lost the broker (%v): stop whatever else uses this identity, or give that its own with outvane enroll --viewer", err)
}

// acl goes by what is delivered, since a broker confirms what its ACL drops too.
func (e *exam) acl(ctx context.Context) Finding {
	refusal := aclcheck.Try(ctx, e.Broker, e.Fleet)
	open := errors.Is(refusal, aclcheck.ErrNotEnforced)
	switch anonymous := e.Broker.Username == "" && e.endpoint.Certificate() == nil; {
	case open && !anonymous:
		return found(Broken, "%v: %s", refusal, aclcheck.Cure)
	case refusal != nil && !open && !errors.Is(refusal, aclcheck.ErrHungUp):
		return found(Broken, "cannot log in: %v", refusal)
	}
	// The operator may publish here, and so hears something even where no bridge runs.
	echo := strings.TrimSuffix(topics.Probe(e.Fleet), "bridge/probe") + "doctor"
	var filters []string
	for _, kind := range []topics.Kind{topics.KindPresence, topics.KindSample, topics.KindAck} {
		filters = append(filters, topics.Topic{Fleet: e.Fleet, Device: cmp.Or(e.Device, "+"), Kind: kind}.String())
	}
	r := &ear{news: make(chan struct{}, 1)}
	var err error
	r.conn, err = mqtt.Dial(ctx, mqtt.Options{
		Broker: e.Broker, ClientID: mqtt.TemporaryClientID(), KeepAlive: time.Minute, QueueBytes: 1 << 10,
		Subscribe: slices.Concat(filters, []string{topics.Probe(e.Fleet), echo}),
	}, nil, r.note)
	if err != nil {
		return found(Broken, "cannot log in: %v", err)
	}
	e.ear = r
	r.conn.Publish(mqtt.Message{Topic: echo})
	switch _, err := r.await(ctx, e.probeWait(), func(h heard) bool { return h.anything }); {
	case errors.Is(err, errSilence):
		return found(Broken, "logged in, and hears nothing of the fleet %s: check --fleet, and that the broker has loaded an ACL that lets this identity read it", e.Fleet)
	case err != nil:
		return lost(err)
	case open:
		return found(Warning, "anybody may read and write every topic: beyond a trial, use a broker from outvane init")
	case refusal != nil:
		return found(Warning, "logged in, and may read the fleet; %v: see in its log that it was the ACL", refusal)
	}
	return found(Sound, "logged in, and may read the fleet; a forbidden message is refused")
}

// probeWait is many times the half second between a bridge's probes.
func (e *exam) probeWait() time.Duration { return min(e.Wait, 15*time.Second) }

func (e *exam) bridge(ctx context.Context) Finding {
	switch _, err := e.ear.await(ctx, e.probeWait(), func(h heard) bool { return h.probe }); {
	case errors.Is(err, errSilence):
		// Only the leader connects, so missing rights look like a missing bridge.
		if e.Cluster != nil && e.BridgeUser != "" && e.crds(ctx).Verdict == Sound {
			if rights := e.rbac(ctx); rights.Verdict == Broken {
				return found(Broken, "no bridge of the fleet %s is heard, and %s", e.Fleet, rights.Text)
			}
		}
		return found(Broken, "no bridge of the fleet %s is heard: start outvane-bridge. If it runs, see its log: it connects only once it holds its Lease (--as checks its rights), and its ACL must let it write %s", e.Fleet, topics.Probe(e.Fleet))
	case err != nil:
		return lost(err)
	}
	return found(Sound, "is connected")
}

func (e *exam) ack(ctx context.Context) Finding {
	if h, _ := e.ear.await(ctx, 0, func(heard) bool { return true }); e.Device+h.online+h.sampled+h.acked == "" {
		return found(Untried, "no device is connected")
	}
	h, err := e.ear.await(ctx, e.Wait, func(h heard) bool { return h.acked != "" })
	switch skew := h.ackedAt.Sub(h.ack.Time).Abs(); {
	case errors.Is(err, errSilence) && h.sampled != "":
		return found(Broken, "%s sends samples, and gets no ack: see the bridge's log, and check that its ACL lets it read devices/# and write control/#", h.sampled)
	case errors.Is(err, errSilence):
		return found(Broken, "%s has sent no sample in %v: run outvane doctor --bundle on the device, or raise --wait if it sends seldom", cmp.Or(e.Device, h.online), e.Wait)
	case err != nil:
		return lost(err)
	case len(h.ack.Stored) == 0 && h.ack.Reason != "":
		return found(Warning, "the bridge answers %s, and says: %s: see its log if that lasts", h.acked, h.ack.Reason)
	case skew > topics.MaxClockSkew:
		return found(Warning, "the bridge acks %s, but its clock and this machine's differ by %v: switch on NTP on both", h.acked, skew.Round(time.Second))
	}
	return found(Sound, "the bridge acks %s", h.acked)
}
