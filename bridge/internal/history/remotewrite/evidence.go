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

// evidenceLasts bounds the time for which a change that nothing betrays goes unseen.
const evidenceLasts = time.Minute

// malformedWrite is neither snappy nor protobuf.
var malformedWrite = []byte("outvane-bridge checks that a malformed write is refused")

// evidence is what shows that the URL's 2xx means "stored": a receiver refuses a
// malformed write, where a gateway's front page or another protocol's path takes it.
type evidence struct {
	// changes counts the signs that another server may answer: a new connection, or an outage.
	changes atomic.Int64

	mu        sync.Mutex
	at        time.Time // zero while there is none
	seen      int64     // changes, when its check began
	shape     string    // of the 2xx that it vouches for
	retention retention
}

// maxChecks bounds the checks for one write, where the URL's answers keep changing.
const maxChecks = 3

// write posts a request, and lets a 2xx stand only on current evidence. The check
// follows the write, so that a receiver that gives way to another server between the two acks nothing.
func (s *Sink) write(ctx context.Context, body []byte) answer {
	a, e := s.postNoting(ctx, body), &s.evidence
	if a.outcome != taken {
		return a
	}
	changes := e.changes.Load()
	e.mu.Lock()
	defer e.mu.Unlock()
	for checks := 0; time.Since(e.at) >= evidenceLasts || e.seen < changes || e.shape != a.shape; checks++ {
		if checks == maxChecks {
			return answer{reason: "the answers at the history store's URL keep changing, as if several kinds of server took turns there"}
		}
		// One check serves all the writes that ended before it began, and vouches for no connection that opens meanwhile.
		e.at, changes = time.Time{}, e.changes.Load()
		check := s.post(ctx, malformedWrite)
		if doubt, doubtful := doubtOf(check); doubtful {
			return doubt
		}
		if doubt, doubtful := s.learnRetention(ctx, check); doubtful {
			return doubt
		}
		// An answer of a new shape may be that of a server which has given way to the receiver since. An empty
		// write is the first test of that, because a receiver that takes no late points refuses the same ones again.
		if first := a; first.shape != e.shape && s.postNoting(ctx, newRequest().encode()).shape != first.shape {
			if a = s.postNoting(ctx, body); a.outcome != taken {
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

// postNoting counts an outage as a sign that another server may answer next.
func (s *Sink) postNoting(ctx context.Context, body []byte) answer {
	a := s.post(ctx, body)
	if a.outcome == unavailable {
		s.evidence.changes.Add(1)
	}
	return a
}

// doubtOf turns the answer to a malformed write into an outage, unless it is a receiver's.
func doubtOf(check answer) (doubt answer, doubtful bool) {
	switch check.status {
	case http.StatusBadRequest, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return answer{}, false
	case http.StatusInternalServerError:
		if strings.Contains(check.words, "snappy") {
			return answer{}, false
		}
	}
	switch check.outcome {
	case unavailable:
	case taken:
		check.refusal = topics.RefusedEverything
		check.reason = fmt.Sprintf("the URL takes a malformed write, so it is no remote-write receiver: check the path in --remote-write (HTTP %d)", check.status)
	default:
		check.reason = fmt.Sprintf("the history store fails on a malformed write, where a receiver answers 400 (HTTP %d)", check.status)
	}
	check.outcome = unavailable
	return check, true
}
