package remotewrite

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/topics"
)

// evidenceTTL is how long a check stays valid. It bounds the time for which a change of server can go unnoticed.
const evidenceTTL = time.Minute

// malformedWrite is neither snappy nor protobuf.
var malformedWrite = []byte("outvane-bridge checks that a malformed write is refused")

// evidence is the last check that a 2xx from the URL means "stored". A real receiver refuses a
// malformed write, whereas a gateway's front page or another protocol's path accepts it.
type evidence struct {
	// changes counts the signs that another server may answer: a new connection, or an outage.
	changes atomic.Int64

	mu        sync.Mutex
	at        time.Time // of the last check that passed, or zero
	seen      int64     // the value of changes when that check began
	shape     string    // of the 2xx responses that the check covers
	retention retention
}

// maxChecks bounds the checks for one write, where the URL's answers keep changing.
const maxChecks = 3

// write posts a request, and trusts a 2xx only with current evidence. The check comes after the
// write, so that nothing is acked if another server replaces the receiver between the two.
func (s *Sink) write(ctx context.Context, body []byte) answer {
	a, e := s.postCountingOutage(ctx, body), &s.evidence
	if a.outcome != accepted {
		return a
	}
	changes := e.changes.Load()
	e.mu.Lock()
	defer e.mu.Unlock()
	for checks := 0; time.Since(e.at) >= evidenceTTL || e.seen < changes || e.shape != a.shape; checks++ {
		if checks == maxChecks {
			return answer{reason: "the answers at the history store's URL keep changing, as if several kinds of server took turns there"}
		}
		// One check covers all the writes that ended before it began, but no connection that opens while it runs.
		e.at, changes = time.Time{}, e.changes.Load()
		check := s.post(ctx, malformedWrite)
		if outage, failed := outageFromCheck(check); failed {
			return outage
		}
		if outage, failed := s.learnRetention(ctx, check); failed {
			return outage
		}
		// An answer of a new shape may have come from another server, which the receiver has since replaced. The first test
		// of that is an empty write, because a receiver that takes no late points would refuse the same points a second time.
		if first := a; first.shape != e.shape && s.postCountingOutage(ctx, newRequest().encode()).shape != first.shape {
			if a = s.postCountingOutage(ctx, body); a.outcome != accepted {
				return a
			} else if a.shape != first.shape {
				continue
			}
		}
		e.at, e.seen, e.shape = time.Now(), changes, a.shape
	}
	a.retention = e.retention
	return a
}

// postCountingOutage is post, but it also counts an outage as a sign that another server may answer next.
func (s *Sink) postCountingOutage(ctx context.Context, body []byte) answer {
	a := s.post(ctx, body)
	if a.outcome == unavailable {
		s.evidence.changes.Add(1)
	}
	return a
}

// outageFromCheck turns the answer to a malformed write into an outage, unless it is the refusal that a real receiver gives.
func outageFromCheck(check answer) (outage answer, failed bool) {
	switch check.status {
	case http.StatusBadRequest, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return answer{}, false
	case http.StatusInternalServerError:
		if strings.Contains(check.bodyText, "snappy") {
			return answer{}, false
		}
	}
	switch check.outcome {
	case unavailable:
	case accepted:
		check.refusal = topics.RefusedEverything
		check.reason = fmt.Sprintf("the URL takes a malformed write, so it is no remote-write receiver: check the path in --remote-write (HTTP %d)", check.status)
	default:
		check.reason = fmt.Sprintf("the history store fails on a malformed write, where a receiver answers 400 (HTTP %d)", check.status)
	}
	check.outcome = unavailable
	return check, true
}
