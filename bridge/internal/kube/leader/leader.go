// Package leader elects one of a fleet's bridges with a Lease.
//
// Unlike client-go's elector, a leader that cannot reach the API server keeps
// leading until it learns of a successor, since devices need their acks
// meanwhile. That is safe: every write is guarded by a resourceVersion, and the
// replicas share one MQTT client id, so the broker admits only one.
package leader

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"

	"github.com/outvane/outvane/bridge/internal/kube"
)

// Elector is one replica's part in the election.
type Elector struct {
	client    *kube.Client
	namespace string
	name      string
	identity  string
	duration  time.Duration
	errorLog  kube.ErrorLog
	reachable atomic.Bool

	// The Lease's last seen resourceVersion, and when it was first seen. Another replica's
	// Lease has expired once it has stayed unchanged for its duration, by this replica's clock.
	seenVersion string
	seenAt      time.Time
	// written is the Lease as this replica last wrote it, or nil if it has seen a successor since.
	written *coordinationv1.Lease
}

// New returns an elector for the client's fleet. Duration is how long a dead leader goes unreplaced.
func New(client *kube.Client, namespace string, duration time.Duration) *Elector {
	host, _ := os.Hostname() // it only helps people to read the Lease
	return &Elector{
		client: client, namespace: namespace, name: "outvane-bridge-" + client.Fleet, duration: duration,
		identity: host + "_" + rand.Text()[:8], errorLog: kube.ErrorLog{Log: client.Log},
	}
}

// LeaseReachable reports whether the last request for the Lease succeeded.
func (e *Elector) LeaseReachable() bool { return e.reachable.Load() }

// Run calls lead for each term that this replica wins, until ctx ends. Lead
// must return when its context ends, and resigns by returning earlier.
func (e *Elector) Run(ctx context.Context, lead func(context.Context)) {
	defer e.release(ctx)
	standingBy := false
	for ctx.Err() == nil {
		switch err := e.acquireOrRenew(ctx); {
		case err == nil:
			e.client.Log.Info().Str("lease", e.namespace+"/"+e.name).Msg("leading")
			e.term(ctx, lead)
			standingBy = false
		case errors.Is(err, errHeld) && !standingBy:
			e.client.Log.Info().Str("lease", e.namespace+"/"+e.name).Msg("standing by, since another bridge holds the lease")
			standingBy = true
		}
		e.pause(ctx)
	}
}

func (e *Elector) term(ctx context.Context, lead func(context.Context)) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer end()
		lead(ctx)
	}()
	for e.pause(ctx); ctx.Err() == nil; e.pause(ctx) {
		e.seenVersion = "" // so that a successor's lease never counts as expired when it is first read
		if errors.Is(e.acquireOrRenew(ctx), errHeld) {
			e.client.Log.Warn().Msg("another bridge has taken the lease")
			end()
		}
	}
	<-done
}

func (e *Elector) pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(e.duration / 8):
	}
}

var errHeld = errors.New("another bridge holds the lease")

// acquireOrRenew takes or renews the Lease.
func (e *Elector) acquireOrRenew(ctx context.Context) error {
	try, cancel := context.WithTimeout(ctx, e.duration)
	defer cancel()
	err := e.write(try)
	switch {
	case err == nil || errors.Is(err, errHeld):
		e.reachable.Store(true)
		e.errorLog.Worked()
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || ctx.Err() != nil:
	default:
		e.reachable.Store(false)
		e.seenVersion = "" // after an outage the holder gets a whole duration to renew
		e.errorLog.Failed("electing a leader (--leader-elect=false does without)", err)
	}
	return err
}

func (e *Elector) write(ctx context.Context) error {
	leases := e.client.Leases(e.namespace)
	lease, err := leases.Get(ctx, e.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if e.written != nil {
			e.written = nil
			e.client.NoteRestore()
		}
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: e.name}}
		e.setHolder(lease)
		return e.recordWrite(leases.Create(ctx, lease, metav1.CreateOptions{}))
	} else if err != nil {
		return err
	}
	if lease.ResourceVersion != e.seenVersion {
		e.seenVersion, e.seenAt = lease.ResourceVersion, time.Now()
	}
	holder, duration := ptr.Deref(lease.Spec.HolderIdentity, ""), time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 1))*time.Second
	if e.wasRestored(lease) {
		// This replica has already succeeded the holder that the backup names, so it need not wait for the Lease to expire.
		e.client.NoteRestore()
	} else if holder != "" && holder != e.identity && time.Since(e.seenAt) < duration {
		e.written = nil
		return errHeld
	}
	e.setHolder(lease)
	return e.recordWrite(leases.Update(ctx, lease, metav1.UpdateOptions{}))
}

func (e *Elector) recordWrite(lease *coordinationv1.Lease, err error) error {
	if err == nil {
		e.written = lease
	}
	return err
}

// wasRestored reports whether the Lease is from before this replica's last write, as in a restored cluster.
func (e *Elector) wasRestored(lease *coordinationv1.Lease) bool {
	if e.written == nil || e.written.UID != lease.UID {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(lease.ResourceVersion, e.written.ResourceVersion)
	return err == nil && order < 0
}

func (e *Elector) setHolder(lease *coordinationv1.Lease) {
	spec, now := &lease.Spec, metav1.NowMicro()
	if ptr.Deref(spec.HolderIdentity, "") != e.identity {
		spec.HolderIdentity, spec.AcquireTime, spec.LeaseTransitions = &e.identity, &now, new(ptr.Deref(spec.LeaseTransitions, -1)+1)
	}
	spec.RenewTime, spec.LeaseDurationSeconds = &now, new(int32(e.duration.Round(time.Second).Seconds()))
}

// release gives up the Lease, so that a successor need not wait. If that fails, the Lease expires.
func (e *Elector) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	leases := e.client.Leases(e.namespace)
	if lease, err := leases.Get(ctx, e.name, metav1.GetOptions{}); err == nil && ptr.Deref(lease.Spec.HolderIdentity, "") == e.identity {
		lease.Spec.HolderIdentity = nil
		_, _ = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
}
