package remotewrite

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/outvane/outvane/bridge/internal/history"
)

// An outcome is what the receiver's answer means for the records of a request.
type outcome int

const (
	unavailable outcome = iota // it says nothing about them
	taken
	tooOld     // one is older than the receiver will ever take
	outOfOrder // one would be taken, if the receiver were set up for backlogs
	invalid    // one will never be taken
	tooLarge
	failed // the receiver broke down, perhaps over one of them
	outcomes
)

type answer struct {
	outcome outcome
	status  int // zero if there was no answer
	// reason goes to devices, so it holds only our own words.
	reason string
	// detail is for the bridge's log.
	detail string
}

// verdict is for a record that was alone in its request.
func (a answer) verdict() history.Verdict {
	switch a.outcome {
	case taken:
		return history.Verdict{Fate: history.Stored}
	case tooOld, invalid, tooLarge:
		return history.Verdict{Fate: history.Rejected, Reason: a.reason}
	default:
		return history.Verdict{Fate: history.Retry, Reason: a.reason}
	}
}

// ofEverything turns the refusal of a faultless request into an outage.
func (a answer) ofEverything() answer {
	if a.outcome != unavailable {
		a.outcome, a.reason = unavailable, fmt.Sprintf("the history store refuses every write: see the bridge's log (HTTP %d)", a.status)
	}
	return a
}

// aboutAge reports whether an older record would get the same answer.
func (o outcome) aboutAge() bool { return o == tooOld || o == outOfOrder }

// interpret departs from the specification, which drops whatever gets a 4xx and
// forbids reading the body: a wrong password or setting must not cost history.
func interpret(status int, contentType, body string) answer {
	say := func(o outcome, reason string) answer {
		return answer{outcome: o, status: status, reason: fmt.Sprintf("%s (HTTP %d)", reason, status)}
	}
	body = strings.ReplaceAll(strings.ToLower(body), "-", " ")
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return say(unavailable, "the history store refuses the bridge's credentials")
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return say(unavailable, "the history store takes no writes there: check --remote-write, and that Prometheus has --web.enable-remote-write-receiver")
	case http.StatusTooManyRequests:
		return say(unavailable, "the history store is limiting the rate of writes")
	case http.StatusRequestEntityTooLarge:
		return say(tooLarge, "too large for the history store")
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		switch {
		case strings.Contains(body, "too old"): // Prometheus 2.42 says so with a 500
			return say(tooOld, "older than the history store's out_of_order_time_window")
		case strings.Contains(body, "out of order"), strings.Contains(body, "out of bounds"):
			return say(outOfOrder, "the history store takes no late records: set storage.tsdb.out_of_order_time_window in Prometheus")
		case strings.Contains(body, "duplicate sample"):
			return say(invalid, "the history store has other values for this device and time")
		case status == http.StatusInternalServerError:
			return say(failed, "the history store failed")
		}
		return say(invalid, "the history store refused the write")
	}
	switch {
	case status/100 == 3:
		return say(unavailable, "the history store redirects: give --remote-write the final URL")
	case status/100 != 2:
		return say(unavailable, "the history store is not taking writes")
	case strings.HasPrefix(contentType, "text/html") && strings.TrimSpace(body) != "":
		return say(unavailable, "a web page answers in place of the history store: check --remote-write")
	}
	return answer{outcome: taken}
}
