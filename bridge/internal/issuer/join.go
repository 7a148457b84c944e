package issuer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// joinRequest is a request under a join login, and what is decided for it. With neither a grant nor a refusal, it waits.
type joinRequest struct {
	request
	token token
	// tokenErr says why the token is invalid. That does not matter for a device that has a name already.
	tokenErr error

	grant   *issuerapi.Grant
	refusal error
	isNew   bool
}

// join decides a batch of requests. It answers only once the decisions are stored, so that no use of a token goes uncounted.
func (i *Issuer) join(ctx context.Context, batch []mqtt.Message) error {
	var all []*joinRequest
	var tokens []token
	for _, m := range batch {
		r, err := i.parse(m)
		if err != nil {
			i.answer(r, nil, err)
			continue
		}
		j := &joinRequest{request: r}
		j.token, j.tokenErr = i.signer.Load().tokenOf(r.IdentityRequest)
		all, tokens = append(all, j), append(tokens, j.token)
	}
	err := i.update(ctx, func(s *state) error {
		i.findLost(s)
		s.recount(i.lost, tokens)
		for _, j := range all {
			j.isNew = false
			if j.grant, j.refusal = s.newestGrant(j.request); j.grant == nil && j.refusal == nil {
				j.grant, j.refusal = i.admit(s, j)
				j.isNew = j.grant != nil
			}
		}
		return nil
	})
	for _, j := range all {
		switch {
		case err != nil:
			i.o.Metrics.count(failed)
			i.send(j.login, j.key, topics.IdentityAnswer{Result: topics.IdentityRefused, Message: "the bridge cannot record a new device: see its log", RetrySeconds: 15})
		case j.grant == nil && j.refusal == nil:
			i.answerWaiting(j)
		default:
			if j.isNew {
				i.o.Log.Info().Str("device", j.grant.Name).Str("token", j.token.id).Msg("a device has joined")
			}
			i.answer(j.request, j.grant, j.refusal)
		}
	}
	return err
}

// admit decides on a key that has no name. It returns nil and no error if a person must approve.
func (i *Issuer) admit(s *state, j *joinRequest) (*issuerapi.Grant, error) {
	if j.tokenErr != nil {
		return nil, j.tokenErr
	}
	if _, denied := s.Denied[j.key]; denied {
		return nil, errors.New("the operator has denied this device")
	}
	if err := s.checkToken(j.token); err != nil || !j.token.AutoApprove {
		return nil, err
	}
	g := issuerapi.Grant{Key: j.key, Name: enrolment.NameFor(j.Hostname, j.key), Labels: j.token.Labels, Revision: j.token.revision, Seconds: j.token.DeviceSeconds}
	if g.Serial, _ = enrolment.SerialFor(i.o.Fleet, g.Name); s.revokes(g.Serial) {
		return nil, errRetired
	} else if s.noRoom != nil {
		return nil, s.noRoom
	}
	s.Used[j.token.id]++
	s.Grants[j.key], s.dirty = g, true
	return &g, nil
}

// waitingDevice is a device that waits for approval. It is kept only in memory: after a restart, the device's next request adds it again.
type waitingDevice struct {
	issuerapi.JoiningDevice
	token token
	asked time.Time
}

const (
	// maxWaiting bounds the devices that wait with one token. A token with few uses left gets fewer.
	maxWaiting   = 2000
	maxWaitRetry = 5 * time.Minute
	// forgetAfter is several times maxWaitRetry, so that only a device which has stopped asking leaves the list.
	forgetAfter = 20 * time.Minute
)

func (i *Issuer) answerWaiting(j *joinRequest) {
	retry, err := i.addWaiting(j)
	if err != nil {
		i.answer(j.request, nil, err)
		return
	}
	i.o.Metrics.count(waiting)
	i.send(j.login, j.key, topics.IdentityAnswer{
		Result: topics.IdentityWaiting, RetrySeconds: int(retry.Seconds()), Message: "waiting for outvane approve " + enrolment.NameFor(j.Hostname, j.key),
	})
}

// addWaiting lists a device as waiting, and returns when it should ask again: later the more devices share the
// join logins, and the longer it has waited.
func (i *Issuer) addWaiting(j *joinRequest) (retry time.Duration, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	now, since := time.Now(), time.Now()
	if earlier := i.waiting[j.key]; earlier != nil && earlier.token.id == j.token.id {
		since = earlier.Since
	} else {
		others := 0
		for _, box := range i.waiting {
			if box.token.id == j.token.id {
				others++
			}
		}
		if left := j.token.Uses - i.state.Load().Used[j.token.id]; others >= min(2*left+10, maxWaiting) {
			return 0, fmt.Errorf("%d devices wait with this join file already: approve or deny them", others)
		}
	}
	box := issuerapi.JoiningDevice{
		Key: j.key, Name: enrolment.NameFor(j.Hostname, j.key), SerialNumber: input.Line(j.SerialNumber, 64), Board: input.Line(j.Board, 64),
		Token: j.token.id, Labels: j.token.Labels, Since: since,
	}
	for _, address := range j.Addresses[:min(len(j.Addresses), 4)] {
		box.Addresses = append(box.Addresses, input.Line(address, 45))
	}
	i.waiting[j.key] = &waitingDevice{box, j.token, now}
	return min(max(3*time.Second, now.Sub(since)/10, time.Duration(len(i.waiting))*time.Second/10), maxWaitRetry), nil
}

// pruneWaiting drops the devices that are approved, denied or silent, or whose token is no longer usable.
// The state may be nil, but then no device waits.
func (i *Issuer) pruneWaiting() {
	s := i.state.Load()
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.waiting, func(key string, box *waitingDevice) bool {
		_, granted := s.Grants[key]
		_, denied := s.Denied[key]
		return granted || denied || s.checkToken(box.token) != nil || time.Since(box.asked) > forgetAfter
	})
	i.o.Metrics.waiting.Set(float64(len(i.waiting)))
}

// Waiting returns the devices that wait for outvane approve, the earliest first.
func (i *Issuer) Waiting() []issuerapi.JoiningDevice {
	i.mu.Lock()
	defer i.mu.Unlock()
	boxes := make([]issuerapi.JoiningDevice, 0, len(i.waiting))
	for _, box := range i.waiting {
		boxes = append(boxes, box.JoiningDevice)
	}
	slices.SortFunc(boxes, func(a, b issuerapi.JoiningDevice) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name))
	})
	return boxes
}
