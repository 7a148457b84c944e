// Package issuer signs certificates for devices that join, renew, or return after their certificate has expired.
//
// A renewal keeps the serial number of the certificate that it renews. So the operator's revocation list
// covers it, and the broker keeps a retired device out whatever the issuer remembers.
package issuer

import (
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// Options configure an [Issuer].
type Options struct {
	Fleet string
	// Broker is the bridge's login. Its bundle holds the signer, and is read again each minute.
	Broker mqtt.Broker
	// Connect is [mqtt.Run], or what stands in for it.
	Connect func(context.Context, mqtt.Options, mqtt.Session)
	// NewSigner, if set, is called when the signer's certificate is first loaded or changes, before anything is signed with it.
	NewSigner func()
	Devices   Devices
	Store     Store
	Metrics   *Metrics
	Log       zerolog.Logger
}

// Devices is what is used of a [fleet.Fleet].
type Devices interface {
	Device(name string) (fleet.Device, bool)
	Devices() iter.Seq[fleet.Device]
}

// Issuer serves one term of leadership. It implements [mqtt.Session].
type Issuer struct {
	o          Options
	joinLogins []string
	// Each kind of request has its own queue, so that renewals wait neither for a flood of joins, nor for the store.
	renewals, joins, toolRequests chan mqtt.Message
	reconnected                   chan struct{}

	signer atomic.Pointer[signer] // nil while the bundle has none
	state  atomic.Pointer[state]  // nil until it is loaded; what it points to never changes
	// nextProbe belongs to the goroutine of Run.
	nextProbe time.Time
	// The goroutine of serveChanges owns these.
	stale   bool              // the state must be loaded from the store
	noRoom  error             // set while the store is too full for new devices
	offers  map[string]*offer // by key
	checked map[string]bool   // the device names that findLost has looked at
	lost    []issuerapi.Grant // what findLost has found

	mu       sync.Mutex
	out      mqtt.Publisher
	limiters map[string]*rate.Limiter  // by login
	waiting  map[string]*waitingDevice // by key
	expiry   map[string]time.Time      // of the certificates other than devices', by role
}

// New returns an issuer, which does no I/O until [Issuer.Run].
func New(o Options) *Issuer {
	return &Issuer{
		o: o, joinLogins: enrolment.JoinLogins(o.Fleet), stale: true,
		renewals: make(chan mqtt.Message, 1024), joins: make(chan mqtt.Message, 256), toolRequests: make(chan mqtt.Message, 8), reconnected: make(chan struct{}, 1),
		offers: map[string]*offer{}, checked: map[string]bool{},
		limiters: map[string]*rate.Limiter{}, waiting: map[string]*waitingDevice{}, expiry: map[string]time.Time{},
	}
}

// Run serves until ctx ends. While the bundle has no signer, it only tracks when the certificates expire.
func (i *Issuer) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer i.o.Metrics.reset()
	defer workers.Wait()
	serve := sync.OnceFunc(func() {
		workers.Go(func() { i.serveRenewals(ctx) })
		workers.Go(func() { i.serveChanges(ctx) })
		workers.Go(func() { i.connect(ctx) })
	})
	for tick := time.Tick(time.Minute); ; {
		if i.readBundle(); i.signer.Load() != nil {
			serve()
		}
		i.probeBroker(ctx)
		select {
		case <-ctx.Done():
			return
		case <-i.reconnected:
		case <-tick:
			i.mu.Lock()
			clear(i.limiters)
			i.mu.Unlock()
		}
	}
}

// connect uses a login of its own, so that requests never fill the broker's queue in which samples wait.
func (i *Issuer) connect(ctx context.Context) {
	login := i.o.Broker
	login.AsIssuer = true
	i.o.Connect(ctx, mqtt.Options{
		Broker: login, ClientID: "outvane-issuer_" + i.o.Fleet,
		Subscribe: []string{topics.IdentityRequestTopic(i.o.Fleet, "+"), issuerapi.RequestTopic(i.o.Fleet)},
		KeepAlive: 15 * time.Second, MaxBackoff: 3 * time.Second, QueueBytes: 32 << 20, Log: i.o.Log.With().Str("login", "issuer").Logger(),
	}, i)
}

// Will implements [mqtt.Session].
func (i *Issuer) Will() *mqtt.Message { return nil }

// Goodbye implements [mqtt.Session].
func (i *Issuer) Goodbye() *mqtt.Message { return nil }

// Connected implements [mqtt.Session].
func (i *Issuer) Connected(out mqtt.Publisher) {
	i.setPublisher(out)
	select {
	case i.reconnected <- struct{}{}:
	default:
	}
}

// Disconnected implements [mqtt.Session].
func (i *Issuer) Disconnected(error) { i.setPublisher(nil) }

func (i *Issuer) setPublisher(out mqtt.Publisher) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.out = out
}

// publish drops the message if the connection is full or down, since senders repeat their requests.
func (i *Issuer) publish(topic string, payload []byte) {
	i.mu.Lock()
	out := i.out
	i.mu.Unlock()
	if out != nil {
		out.Publish(mqtt.Message{Topic: topic, Payload: payload})
	}
}

// Received implements [mqtt.Session]. It drops a message that is over the size or rate limit before parsing it.
func (i *Issuer) Received(m mqtt.Message) {
	var queue chan mqtt.Message // if it stays nil, the message is dropped
	switch login := i.loginOf(m); {
	case m.Retained:
	case m.Topic == issuerapi.RequestTopic(i.o.Fleet):
		queue = i.toolRequests
	case len(m.Payload) > topics.MaxIdentityBytes:
	case slices.Contains(i.joinLogins, login):
		if i.allow(login, joinsPerSecond) {
			queue = i.joins
		}
	case i.allow(login, renewalsPerSecond):
		queue = i.renewals
	}
	select {
	case queue <- m:
	default:
		i.o.Metrics.count(dropped)
	}
}

// The rate limits of one login. Joining devices share their logins.
const (
	renewalsPerSecond = 1
	joinsPerSecond    = 10
)

func (i *Issuer) allow(login string, perSecond int) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.limiters[login] == nil {
		i.limiters[login] = rate.NewLimiter(rate.Limit(perSecond), 3*perSecond)
	}
	return i.limiters[login].Allow()
}

// loginOf returns the login that sent a request. The broker's ACL lets a login publish only on its own request topic.
func (i *Issuer) loginOf(m mqtt.Message) string {
	return strings.TrimPrefix(m.Topic, topics.IdentityRequestTopic(i.o.Fleet, ""))
}

func (i *Issuer) serveRenewals(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-i.renewals:
			i.renew(m)
		}
	}
}

// serveChanges handles everything that may change the state: the tool's requests, and joins.
func (i *Issuer) serveChanges(ctx context.Context) {
	var lastFailure string
	report := func(err error) {
		if err == nil {
			lastFailure = ""
		} else if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			i.o.Log.Warn().Err(err).Msg("no device can join until this is fixed; renewals go on")
		}
	}
	report(i.load(ctx))
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case m := <-i.toolRequests:
			i.handleToolRequest(ctx, m)
			i.offerChangedGrants()
		case m := <-i.joins:
			// All the queued joins share one write to the store.
			batch := []mqtt.Message{m}
			for range len(i.joins) {
				batch = append(batch, <-i.joins)
			}
			report(i.join(ctx, batch))
		case <-tick:
			if i.stale {
				report(i.load(ctx))
			}
			i.offerChangedGrants()
		}
		i.pruneWaiting()
	}
}
