package leader

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/metrics"
)

const (
	duration = 16 * time.Second
	period   = duration / 8
)

// apiServer holds one Lease in memory, so that the tests can run on a fake clock. The end-to-end tests use a real one.
type apiServer struct {
	mu    sync.Mutex
	lease *coordinationv1.Lease
}

func (s *apiServer) swap(lease *coordinationv1.Lease) (old *coordinationv1.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old, s.lease = s.lease, lease
	return old
}

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var sent coordinationv1.Lease
	var refusal *apierrors.StatusError
	switch leases := coordinationv1.Resource("leases"); {
	case s.lease == nil && r.Method != http.MethodPost:
		refusal = apierrors.NewNotFound(leases, "")
	case s.lease != nil && r.Method == http.MethodPost:
		refusal = apierrors.NewAlreadyExists(leases, "")
	case r.Method == http.MethodGet:
	case json.NewDecoder(r.Body).Decode(&sent) != nil:
		refusal = apierrors.NewBadRequest("no Lease")
	case s.lease != nil && sent.ResourceVersion != s.lease.ResourceVersion:
		refusal = apierrors.NewConflict(leases, "", nil)
	default:
		version, _ := strconv.Atoi(sent.ResourceVersion)
		sent.ResourceVersion, s.lease = strconv.Itoa(version+1), &sent
	}
	w.Header().Set("Content-Type", "application/json")
	if refusal != nil {
		refusal.ErrStatus.APIVersion, refusal.ErrStatus.Kind = "v1", "Status"
		w.WriteHeader(int(refusal.ErrStatus.Code))
		_ = json.NewEncoder(w).Encode(refusal.ErrStatus)
	} else {
		_ = json.NewEncoder(w).Encode(s.lease)
	}
}

// replica is a running elector with its own connection to the server.
type replica struct {
	*Elector
	server                    *apiServer
	stop                      func()
	resign                    chan struct{}
	cutOff, leading, restored atomic.Bool
	terms                     atomic.Int32
}

func (r *replica) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.cutOff.Load() {
		return nil, errors.New("no route")
	}
	response := httptest.NewRecorder()
	r.server.ServeHTTP(response, request)
	return response.Result(), nil
}

func (s *apiServer) start(t *testing.T) *replica {
	r := &replica{server: s, resign: make(chan struct{})}
	client, err := kube.NewClient(&rest.Config{Host: "http://in-memory.invalid", Transport: r}, kube.Options{
		Fleet: "f", Metrics: metrics.New(nil, zerolog.Nop()), Log: zerolog.Nop(), Restored: func() { r.restored.Store(true) },
	})
	if err != nil {
		t.Fatal(err)
	}
	r.Elector = New(client, "default", duration)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		r.Run(ctx, func(ctx context.Context) {
			r.terms.Add(1)
			r.leading.Store(true)
			defer r.leading.Store(false)
			select {
			case <-ctx.Done():
			case <-r.resign:
			}
		})
	})
	r.stop = func() { cancel(); running.Wait() }
	t.Cleanup(r.stop)
	pass(period / 4) // so that no two replicas act at one moment
	return r
}

func pass(span time.Duration) {
	time.Sleep(span)
	synctest.Wait()
}

// election has a first replica that leads, and a second that stands by.
type election struct {
	*apiServer
	t             *testing.T
	first, second *replica
}

func withElection(t *testing.T, test func(election)) {
	synctest.Test(t, func(t *testing.T) {
		s := &apiServer{}
		e := election{s, t, s.start(t), s.start(t)}
		e.after(3*duration, true, false)
		test(e)
	})
}

// after lets time pass, and checks which replicas lead.
func (e election) after(span time.Duration, first, second bool) {
	e.t.Helper()
	pass(span)
	if a, b := e.first.leading.Load(), e.second.leading.Load(); a != first || b != second {
		e.t.Fatalf("after %v, leading is %t and %t, want %t and %t", span, a, b, first, second)
	}
}

func TestACleanStopHandsOverAtOnce(t *testing.T) {
	withElection(t, func(e election) {
		e.first.stop()
		e.after(period, false, true)
	})
}

func TestAStandbyThatStopsLeavesTheLeaseAlone(t *testing.T) {
	withElection(t, func(e election) {
		e.first.cutOff.Store(true)
		e.second.stop()
		if e.start(e.t).leading.Load() {
			e.t.Error("a third replica found the lease free")
		}
	})
}

func TestACutOffLeaderLeadsUntilItSeesItsSuccessor(t *testing.T) {
	withElection(t, func(e election) {
		e.first.cutOff.Store(true)
		e.after(duration-period, true, false)
		e.after(2*period, true, true) // the broker admits only one of them
		if e.first.LeaseReachable() || !e.second.LeaseReachable() {
			e.t.Error("LeaseReachable does not say which is cut off")
		}
		e.first.cutOff.Store(false)
		e.after(period, false, true)
		e.after(3*duration, false, true)
	})
}

func TestAnOutageOfTheAPIServerEndsNoTerm(t *testing.T) {
	withElection(t, func(e election) {
		e.first.cutOff.Store(true)
		e.second.cutOff.Store(true)
		e.after(10*duration, true, false)
		e.second.cutOff.Store(false) // the standby is back first
		e.after(duration-period, true, false)
		e.first.cutOff.Store(false)
		e.after(3*duration, true, false)
		if first, second := e.first.terms.Load(), e.second.terms.Load(); first != 1 || second != 0 || e.first.restored.Load() {
			e.t.Errorf("they had %d and %d terms, and restored is %t", first, second, e.first.restored.Load())
		}
	})
}

func TestALeaderThatResignsLeadsAgainOnlyWithTheLease(t *testing.T) {
	withElection(t, func(e election) {
		e.second.stop()
		e.first.cutOff.Store(true)
		e.first.resign <- struct{}{}
		e.after(3*duration, false, false)
		e.first.cutOff.Store(false)
		e.after(period, true, false)
	})
}

func TestARestoredLeaseIsNoticedAndRetaken(t *testing.T) {
	for name, olderLease := range map[string]bool{"it names an earlier leader": true, "it is gone": false} {
		t.Run(name, func(t *testing.T) {
			withElection(t, func(e election) {
				backup := e.swap(nil)
				e.swap(backup)
				e.first.stop()
				e.after(3*duration, false, true)
				if !olderLease {
					backup = nil
				}
				e.swap(backup)
				e.after(period, false, true)
				if !e.second.restored.Load() || *e.swap(nil).Spec.HolderIdentity != e.second.identity {
					e.t.Errorf("restored is %t, or the lease was not retaken", e.second.restored.Load())
				}
			})
		})
	}
}
