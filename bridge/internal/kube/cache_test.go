package kube

import (
	"context"
	"net/url"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// laggard is an API server that cannot stream lists, and whose own cache has yet to see its one Node.
type laggard struct {
	// err answers every request made before until.
	err   error
	until time.Time
}

func (l laggard) List(_ context.Context, o metav1.ListOptions) (*corev1.NodeList, error) {
	switch {
	case time.Now().Before(l.until):
		return nil, l.err
	case o.ResourceVersion == "0":
		return &corev1.NodeList{}, nil
	}
	return &corev1.NodeList{Items: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "new"}}}}, nil
}

func (l laggard) Watch(_ context.Context, o metav1.ListOptions) (watch.Interface, error) {
	switch {
	case time.Now().Before(l.until):
		return nil, l.err
	case o.SendInitialEvents != nil:
		return nil, apierrors.NewBadRequest("sendInitialEvents is forbidden")
	}
	return watch.NewFake(), nil
}

func mirror(t *testing.T, source laggard) (nodes *Cache[*corev1.Node], stop func()) {
	nodes = NewCache(&Client{Options: Options{Log: zerolog.Nop()}}, "nodes", source, &corev1.Node{}, "")
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { nodes.Run(ctx) })
	return nodes, func() { cancel(); running.Wait() }
}

func TestASyncedCacheIsCurrent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, stop := mirror(t, laggard{})
		defer stop()
		if !nodes.WaitSynced(t.Context()) || nodes.Get("new") == nil {
			t.Error("the cache has synced to a list that lacks the newest object")
		}
	})
}

func TestAnOutageDelaysNeitherRecoveryNorAStop(t *testing.T) {
	const outage = 10 * time.Minute
	for name, err := range map[string]error{
		"down":       &url.Error{Op: "Get", Err: syscall.ECONNREFUSED},
		"overloaded": apierrors.NewTooManyRequests("later", 0),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source := laggard{err, time.Now().Add(outage)}
				nodes, stop := mirror(t, source)
				defer stop()
				_, stopEarly := mirror(t, source)

				time.Sleep(outage / 2)
				asked := time.Now()
				if stopEarly(); time.Since(asked) > 0 {
					t.Errorf("the stop took %v", time.Since(asked))
				}
				if nodes.WaitSynced(t.Context()); time.Since(source.until) > 3*time.Second {
					t.Errorf("the cache synced %v after the outage", time.Since(source.until))
				}
			})
		})
	}
}
