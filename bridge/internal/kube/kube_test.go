package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/metrics"
)

// passes runs a queue whose pass fails as often as told, calls act, and returns when each pass began.
func passes(t *testing.T, failures int, act func(*Queue[string])) (times []time.Duration, log string) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		start := time.Now()
		client := &Client{Options: Options{Metrics: metrics.New(nil, zerolog.Nop()), Log: zerolog.New(&out)}}
		queue := NewQueue(client, "test", time.Second, func(context.Context, string) error {
			if times = append(times, time.Since(start)); len(times) <= failures {
				return errors.New("refused")
			}
			return nil
		})
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { queue.Run(ctx, 1) })
		act(queue)
		time.Sleep(time.Hour)
		stop()
		running.Wait()
		log = out.String()
	})
	return times, log
}

func TestABurstMergesAndItsLastChangeIsNotLost(t *testing.T) {
	times, _ := passes(t, 0, func(queue *Queue[string]) {
		for range 1500 {
			queue.Add("a")
			time.Sleep(time.Millisecond)
		}
	})
	if want := []time.Duration{0, time.Second, 2 * time.Second}; !slices.Equal(times, want) {
		t.Errorf("passes at %v, want %v", times, want)
	}
}

func TestAFailingPassBacksOffAndIsLoggedOnce(t *testing.T) {
	times, log := passes(t, 10, func(queue *Queue[string]) { queue.Add("a") })
	if len(times) != 11 || times[10]-times[9] != 5*time.Second {
		t.Errorf("passes at %v", times)
	}
	if strings.Count(log, "refused") != 1 || strings.Count(log, "work again") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestWritesAreCountedByResource(t *testing.T) {
	for path, want := range map[string]string{
		"/apis/outvane.dev/v1alpha1/edgedevices/api/status":    "edgedevices",
		"/api/v1/namespaces/apis/events":                       "events",
		"/k8s/clusters/c1/apis/batch/v1/namespaces/n/jobs/j/x": "jobs",
		"/api/v1/nodes": "nodes",
		"/readyz":       "other",
	} {
		if got := resourceOf(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestAFloodOfEventsCannotCrowdOutAnotherObject(t *testing.T) {
	events := NewEvents(&Client{Options: Options{Metrics: metrics.New(nil, zerolog.Nop())}})
	emit := func(object, id string) {
		event := Event{Reason: "Hot", ID: id}
		event.Object.Name = object
		events.Emit(event)
	}
	for i := range 2 * maxWaitingEvents {
		emit("noisy", fmt.Sprint(i))
	}
	emit("quiet", "1")
	emit("quiet", "1")
	if got := len(events.waiting); got != maxWaitingPerObject+1 {
		t.Errorf("%d Events wait, want %d", got, maxWaitingPerObject+1)
	}
}
