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

// joining is a request under a join login, and what is decided for it. With neither a grant nor a refusal, it waits.
type joining struct {
	request
	token token
	// badToken is no fault in a device that has a name already.
	badToken error

	grant   *issuerapi.Grant
	refusal error
	isNew   bool
}

// join answers only once what it has decided is stored, so that no use goes uncounted.
func (i *Issuer) join(ctx context.Context, batch []mqtt.Message) error {
	var all []*joining
	var tokens []token
	for _, m := range batch {
		r, err := i.parse(m)
		if err != nil {
			i.answer(r, nil, err)
			continue
		}
		j := &joining{request: r}
		j.token, j.badToken = i.signer.Load().tokenOf(r.IdentityRequest)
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
			i.wait(j)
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
func (i *Issuer) admit(s *state, j *joining) (*issuerapi.Grant, error) {
	if j.badToken != nil {
		return nil, j.badToken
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

// waitingBox is only in memory. After a restart it is back as soon as it asks again.
type waitingBox struct {
	issuerapi.Box
	token token
	asked time.Time
}

const (
	// maxWaiting bounds the boxes that wait with one token. A token with few uses left gets fewer.
	maxWaiting   = 2000
	maxWaitRetry = 5 * time.Minute
	// forgetAfter is several times that, so that only a box which is gone leaves the list.
	forgetAfter = 20 * time.Minute
)

func (i *Issuer) wait(j *joining) {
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

// addWaiting returns when to ask again: seldom where many share the logins, or nobody has come for long.
func (i *Issuer) addWaiting(j *joining) (retry time.Duration, err error) {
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
	box := issuerapi.Box{
		Key: j.key, Name: enrolment.NameFor(j.Hostname, j.key), SerialNumber: input.Line(j.SerialNumber, 64), Board: input.Line(j.Board, 64),
		Token: j.token.id, Labels: j.token.Labels, Since: since,
	}
	for _, address := range j.Addresses[:min(len(j.Addresses), 4)] {
		box.Addresses = append(box.Addresses, input.Line(address, 45))
	}
	i.waiting[j.key] = &waitingBox{box, j.token, now}
	return min(max(3*time.Second, now.Sub(since)/10, time.Duration(len(i.waiting))*time.Second/10), maxWaitRetry), nil
}

// pruneWaiting drops the boxes that are decided or gone. None waits until the state is loaded.
func (i *Issuer) pruneWaiting() {
	s := i.state.Load()
	i.mu.Lock()
	defer i.mu.Unlock()
	maps.DeleteFunc(i.waiting, func(key string, box *waitingBox) bool {
		_, granted := s.Grants[key]
		_, denied := s.Denied[key]
		return granted || denied || s.checkToken(box.token) != nil || time.Since(box.asked) > forgetAfter
	})
	i.o.Metrics.waiting.Set(float64(len(i.waiting)))
}

// Waiting returns the boxes that wait for outvane approve, the earliest first.
func (i *Issuer) Waiting() []issuerapi.Box {
	i.mu.Lock()
	defer i.mu.Unlock()
	boxes := make([]issuerapi.Box, 0, len(i.waiting))
	for _, box := range i.waiting {
		boxes = append(boxes, box.Box)
	}
	slices.SortFunc(boxes, func(a, b issuerapi.Box) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
	return boxes
}
