package remotewrite

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// An outcome is what the receiver's answer means for the records of a request.
type outcome int

const (
	unavailable outcome = iota // the answer says nothing about the records
	accepted
	tooOld     // a record is older than the receiver is set to accept
	outOfOrder // a record is older than its series' newest point, and the receiver accepts no late points
	duplicate  // a record can never be stored: the receiver has another value for its time
	overLimit  // a record exceeds a limit, as on series or labels
	tooLarge
	unexplained // the receiver refused or failed, perhaps because of one of the records
	outcomes
)

type answer struct {
	outcome outcome
	status  int // zero if there was no answer
	// reason is the bridge's explanation, for the device whose record was refused.
	reason string
	// bodyText is the text of the receiver's response, which goes to that device too.
	bodyText string
	// detail is for the bridge's log.
	detail string
	// refusal marks an outage that will last until someone changes a setting.
	refusal topics.Refusal

	shape     string    // the status and some headers, by which to tell one kind of server from another
	victoria  bool      // it is VictoriaMetrics that answers
	retention retention // a 2xx does not hold for older records
}

// result is what the answer means for a record that was alone in its request.
func (a answer) result() history.Result {
	v := history.Result{Reason: a.reason, Refused: a.refusal}
	if a.bodyText != "" {
		v.Reason += ": " + a.bodyText
	}
	switch a.outcome {
	case unavailable:
	case accepted:
		return history.Result{Outcome: history.Stored}
	case duplicate:
		v.Outcome = history.Rejected
	case tooOld, outOfOrder:
		v.Refused = topics.RefusedOld
	default:
		v.Refused = topics.RefusedRecords
	}
	return v
}

// asOutage turns the refusal of a request that is known to be valid into an outage.
func (a answer) asOutage() answer {
	if a.outcome != unavailable {
		a.outcome, a.reason = unavailable, fmt.Sprintf("the history store refuses every write (HTTP %d)", a.status)
		a.refusal = topics.RefusedEverything
	}
	return a
}

// aboutAge reports whether an older record would get the same answer.
func (o outcome) aboutAge() bool { return o == tooOld || o == outOfOrder }

// interpret departs from the specification, which drops whatever gets a 4xx and
// forbids reading the body: a wrong password or setting must not cost history.
func interpret(status int, contentType, body string) answer {
	newAnswer := func(o outcome, reason string) answer {
		return answer{outcome: o, status: status, reason: fmt.Sprintf("%s (HTTP %d)", reason, status)}
	}
	misconfigured := func(reason string) answer {
		a := newAnswer(unavailable, reason)
		a.refusal = topics.RefusedEverything
		return a
	}
	// What follows a brace is a series, whose labels are a device's text.
	message, _, _ := strings.Cut(strings.TrimPrefix(body, "{"), "{")
	message = strings.ReplaceAll(strings.ToLower(message), "-", " ")
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(message, p) })
	}
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return misconfigured("the history store refuses the bridge's credentials")
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return misconfigured("the history store takes no writes there: check --remote-write, and that Prometheus has --web.enable-remote-write-receiver")
	case http.StatusTooManyRequests:
		return newAnswer(unavailable, "the history store is limiting the rate of writes")
	case http.StatusRequestEntityTooLarge:
		return newAnswer(tooLarge, "too large for the history store")
	case http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		switch {
		case mentions("too old"): // Prometheus 2.42 says so with a 500
			return newAnswer(tooOld, "too old for the history store: widen its out_of_order_time_window")
		case mentions("out of order", "out of bounds"):
			return newAnswer(outOfOrder, "the history store takes no late records: set its out_of_order_time_window")
		case mentions("limit"):
			return newAnswer(overLimit, "over a limit of the history store")
		case mentions("duplicate sample for timestamp", "sample duplicate timestamp") && status != http.StatusInternalServerError:
			return newAnswer(duplicate, "the history store has other values for this device and time")
		}
		return newAnswer(unexplained, "the history store refused the write")
	}
	switch {
	case status/100 == 3:
		return misconfigured("the history store redirects: give --remote-write the final URL")
	case status/100 == 4 && status != http.StatusRequestTimeout:
		return newAnswer(unexplained, "the history store refused the write")
	case status/100 != 2:
		return newAnswer(unavailable, "the history store is not taking writes")
	case strings.HasPrefix(contentType, "text/html") && strings.TrimSpace(body) != "":
		return misconfigured("a web page answers in place of the history store: check --remote-write")
	}
	return answer{outcome: accepted, status: status}
}
