package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/outvane/outvane/topics"
)

// Event is a Kubernetes Event to be made.
type Event struct {
	Object          corev1.ObjectReference
	Normal          bool // rather than a warning
	Reason, Message string
	// ID tells apart two occurrences with the same message. With the same ID, an Event is made once.
	ID string
	// Time is now, if zero.
	Time time.Time
}

const (
	maxWaitingEvents    = 10_000
	maxWaitingPerObject = 100
	eventsPerSecond     = 50
	// repeatAfter is under the hour for which clusters keep Events, so that a lasting warning is renewed.
	repeatAfter = 30 * time.Minute
)

// Events makes Kubernetes Events. Each is named after its content, so that a
// record sent twice, or a bridge that restarts, repeats none.
type Events struct {
	client  *Client
	queue   *Queue[string]
	pace    *rate.Limiter
	made    *lru.Cache // name to time
	dropLog zerolog.Logger

	mu        sync.Mutex
	waiting   map[string]Event
	perObject map[corev1.ObjectReference]int
}

// NewEvents returns an Events that only queues until [Events.Run] is called.
func NewEvents(c *Client) *Events {
	e := &Events{
		client: c, pace: rate.NewLimiter(eventsPerSecond, eventsPerSecond), made: lru.New(maxWaitingEvents),
		dropLog: c.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		waiting: map[string]Event{}, perObject: map[corev1.ObjectReference]int{},
	}
	e.queue = NewQueue(c, "events", 0, e.create)
	return e
}

// Run makes Events until ctx ends.
func (e *Events) Run(ctx context.Context) { e.queue.Run(ctx, 1) }

// Emit queues an Event. It never blocks, and is cheap to repeat.
func (e *Events) Emit(event Event) {
	o := event.Object
	digest := topics.DigestOf(fmt.Append(nil, o.Kind, o.UID, event.Reason, event.Message, event.ID))
	name := fmt.Sprintf("%s.%x", strings.TrimRight(o.Name[:min(len(o.Name), 200)], ".-"), uint64(digest))
	if at, ok := e.made.Get(name); ok && time.Since(at.(time.Time)) < repeatAfter {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, queued := e.waiting[name]; queued {
		return
	}
	if len(e.waiting) >= maxWaitingEvents || e.perObject[o] >= maxWaitingPerObject {
		e.dropLog.Warn().Str("object", o.Name).Msg("too many Kubernetes Events are waiting, so some are not made")
		return
	}
	event.Time = cmp.Or(event.Time, time.Now())
	e.waiting[name] = event
	e.perObject[o]++
	e.queue.Add(name)
}

func (e *Events) create(ctx context.Context, name string) error {
	e.mu.Lock()
	event, queued := e.waiting[name]
	e.mu.Unlock()
	if !queued {
		return nil
	}
	if err := e.pace.Wait(ctx); err != nil {
		return err
	}
	kind, at := corev1.EventTypeWarning, metav1.NewTime(event.Time)
	if event.Normal {
		kind = corev1.EventTypeNormal
	}
	client := typed[corev1.Event, corev1.EventList](e.client, e.client.core, "events", cmp.Or(event.Object.Namespace, metav1.NamespaceDefault))
	_, err := client.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: name},
		InvolvedObject: event.Object,
		Type:           kind, Reason: event.Reason, Message: Sanitize(event.Message),
		Source:         corev1.EventSource{Component: "outvane-bridge"},
		FirstTimestamp: at, LastTimestamp: at, Count: 1,
	}, metav1.CreateOptions{})
	settled := err == nil || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if !settled {
		return err
	}
	e.made.Add(name, time.Now())
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.waiting, name)
	if e.perObject[event.Object]--; e.perObject[event.Object] == 0 {
		delete(e.perObject, event.Object)
	}
	return nil
}
