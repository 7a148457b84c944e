// Package issuer signs devices' certificates: for those that join, renew, or return after theirs has expired.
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
	// NewSigner, if set, is called before anything is signed with a signer's certificate that is new.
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
	// Each kind has its queue: renewals wait neither for a flood of joins, nor for the store.
	renewals, joins, orders chan mqtt.Message
	reconnected             chan struct{}

	signer atomic.Pointer[signer] // nil while the bundle has none
	state  atomic.Pointer[state]  // nil until it is loaded; what it points to never changes
	// nextProbe belongs to the goroutine of Run.
	nextProbe time.Time
	// The goroutine that changes the state owns these.
	stale   bool
	noRoom  error
	offers  map[string]*offer // by key
	checked map[string]bool   // by name
	lost    []issuerapi.Grant

	mu       sync.Mutex
	out      mqtt.Publisher
	limiters map[string]*rate.Limiter // by login
	waiting  map[string]*waitingBox   // by key
	expiry   map[string]time.Time     // of the cloud's own certificates, by role
}

// New makes no request.
func New(o Options) *Issuer {
	return &Issuer{
		o: o, joinLogins: enrolment.JoinLogins(o.Fleet), stale: true,
		renewals: make(chan mqtt.Message, 1024), joins: make(chan mqtt.Message, 256), orders: make(chan mqtt.Message, 8), reconnected: make(chan struct{}, 1),
		offers: map[string]*offer{}, checked: map[string]bool{},
		limiters: map[string]*rate.Limiter{}, waiting: map[string]*waitingBox{}, expiry: map[string]time.Time{},
	}
}

// Run serves until ctx ends. While the bundle has no signer, it only watches the certificates' ends.
func (i *Issuer) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer i.o.Metrics.reset()
	defer parts.Wait()
	serve := sync.OnceFunc(func() {
		parts.Go(func() { i.serveRenewals(ctx) })
		parts.Go(func() { i.serveChanges(ctx) })
		parts.Go(func() { i.connect(ctx) })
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

// publish gives up when the link is full or down, since every request is repeated.
func (i *Issuer) publish(topic string, payload []byte) {
	i.mu.Lock()
	out := i.out
	i.mu.Unlock()
	if out != nil {
		out.Publish(mqtt.Message{Topic: topic, Payload: payload})
	}
}

// Received implements [mqtt.Session]. It drops what is past a limit before it costs any work.
func (i *Issuer) Received(m mqtt.Message) {
	var queue chan mqtt.Message // while nil, it takes nothing
	switch login := i.loginOf(m); {
	case m.Retained:
	case m.Topic == issuerapi.RequestTopic(i.o.Fleet):
		queue = i.orders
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

// The requests that one login may send. Joining devices share theirs.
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

// loginOf returns who sent a request, as the broker's ACL proves.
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

// serveChanges does all that may change the state.
func (i *Issuer) serveChanges(ctx context.Context) {
	var lastFailure string
	report := func(err error) {
		if err == nil {
			lastFailure = ""
		} else if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			i.o.Log.Warn().Err(err).Msg("no device can join until this is mended; renewals go on")
		}
	}
	report(i.load(ctx))
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case m := <-i.orders:
			i.obey(ctx, m)
			i.offer()
		case m := <-i.joins:
			// All that wait share one write.
			batch := []mqtt.Message{m}
			for range len(i.joins) {
				batch = append(batch, <-i.joins)
			}
			report(i.join(ctx, batch))
		case <-tick:
			if i.stale {
				report(i.load(ctx))
			}
			i.offer()
		}
		i.pruneWaiting()
	}
}
