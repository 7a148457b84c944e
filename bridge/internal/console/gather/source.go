// Package gather makes the console's views from what the bridge holds. It only reads.
package gather

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/prometheus/rules"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/bridge/internal/controllers/devices"
	"github.com/outvane/outvane/bridge/internal/controllers/objects"
	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/bridge/internal/issuer"
	"github.com/outvane/outvane/bridge/internal/known"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/query"
	"github.com/outvane/outvane/internal/version"
)

// Options say what the bridge has.
type Options struct {
	Fleet string
	// Term returns false while the bridge does not lead.
	Term func() (Term, bool)
	// ClusterError is nil without Kubernetes. It returns why the cluster's objects may be out of date.
	ClusterError func() error
	// History is in Store, or at Remote. With neither, NoHistory says why.
	Store     *builtin.Store
	Remote    *query.Client
	NoHistory string
	// Alerts lists the built-in store's alerts, and returns false while no rules are evaluated.
	Alerts  func() ([]*rules.Alert, bool)
	Caveats func() []string
	// SignIn says that the console has a token.
	SignIn bool
}

// Term is the parts that a bridge has while it leads.
type Term struct {
	Fleet  *fleet.Fleet
	Known  *known.Devices
	Issuer *issuer.Issuer
	// These are nil without Kubernetes.
	Devices *devices.Cache
	Objects *objects.Controller
}

// Source implements [view.Source].
type Source struct {
	o       Options
	history availability.Querier // nil without history

	mu     sync.Mutex
	latest *snapshot
	// release drops latest once no page is open, so that a term that has ended can be garbage-collected.
	release *time.Timer

	countCache        *cache[view.ObjectRow]
	alertCache        *cache[alertList]
	historyCache      *cache[view.History]
	eventCache        *cache[eventList]
	availabilityCache *cache[availabilityList]
}

// New returns a source whose queries end with ctx. It does nothing while no page is open.
func New(ctx context.Context, o Options) *Source {
	s := &Source{
		o: o, alertCache: newCache[alertList](ctx, 1), historyCache: newCache[view.History](ctx, 64),
		eventCache: newCache[eventList](ctx, 16), availabilityCache: newCache[availabilityList](ctx, 4),
		countCache: newCache[view.ObjectRow](ctx, 20*view.PageSize),
	}
	s.release = time.AfterFunc(0, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.latest = nil
	})
	switch {
	case o.Store != nil:
		s.history = limitQueries(storeQuerier{o.Store})
	case o.Remote != nil:
		s.history = limitQueries(o.Remote)
	}
	return s
}

const notLeading = "This bridge does not lead the fleet at the moment, so it hears no device. outvane console opens the one that leads."

// Status implements [view.Source].
func (s *Source) Status() view.Status { return s.status(context.Background(), s.snapshot()) }

func (s *Source) status(ctx context.Context, snap *snapshot) view.Status {
	up := view.Dependency{State: view.Up}
	status := view.Status{
		Fleet: s.o.Fleet, Version: version.String(), Now: time.Now(), Verified: snap.verified,
		Broker: up, Cluster: up, History: up, Warnings: s.o.Caveats(), SignedIn: s.o.SignIn,
	}
	for i, warning := range status.Warnings {
		status.Warnings[i] = sentence(warning)
	}
	switch {
	case !snap.isLeader:
		status.Broker = view.Dependency{State: view.Down, Message: notLeading}
	case !snap.brokerReachable:
		cause := cmp.Or(snap.Fleet.CutOffCause(), string(fleet.NoConnection))
		status.Broker = view.Dependency{State: view.Down, Since: snap.verified, Message: cause + " The devices' states are unknown meanwhile, and records wait on the devices. Its log says more."}
	}
	if s.o.ClusterError == nil {
		status.Cluster = view.Dependency{State: view.Off, Message: "This bridge has --kubernetes=false, so it assigns no objects."}
	} else if err := s.o.ClusterError(); err != nil {
		status.Cluster = view.Dependency{State: view.Down, Message: sentence(err.Error()) + " Objects and labels may be missing or out of date. The bridge's log says more."}
	} else if len(snap.unreadKinds) > 0 {
		status.Warnings = append(status.Warnings, "Objects of these kinds have not been read, and may be missing: "+strings.Join(snap.unreadKinds, ", ")+".")
	}
	var err error
	switch {
	case s.o.Store != nil:
		err = s.o.Store.Err()
	case s.o.Remote != nil:
		err = s.alerts(ctx).unreachable
	default:
		status.History = view.Dependency{State: view.Off, Message: s.o.NoHistory}
	}
	if err != nil {
		status.History = view.Dependency{State: view.Down, Message: unreadable(err)}
	}
	return status
}

func unreadable(err error) string { return "History cannot be read. " + sentence(err.Error()) }

// sentence adds a capital and a full stop. It is for the bridge's own text, which starts with an ASCII letter or with a host name, whose case it keeps.
func sentence(text string) string {
	if first, _, _ := strings.Cut(text, " "); first != "" && !strings.ContainsAny(first, ".:") {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

// severity is a sort key: the worst health has the lowest.
func severity(h view.Health) int {
	switch h {
	case view.Bad:
		return 0
	case view.Warning:
		return 1
	case view.Busy:
		return 3
	case view.Good:
		return 4
	default:
		return 2
	}
}

// contains reports whether any text has search in it, in any case.
func contains(search string, texts ...string) bool {
	return search == "" || strings.Contains(strings.ToLower(strings.Join(texts, "\n")), strings.ToLower(search))
}

// first returns at most n items, never as nil, and how many it has left out.
func first[T any](items []T, n int) (kept []T, more int) {
	n = min(n, len(items))
	return append([]T{}, items[:n]...), len(items) - n
}

// paged is [view.Paged] with a list that is [] in JSON if it is empty.
func paged[T any](items []T, page int) ([]T, view.Paging) {
	items, paging := view.Paged(items, page)
	return append([]T{}, items...), paging
}
