package issuer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/mqtt"
)

// handleToolRequest carries out a request from the tool. The broker's ACL lets nobody else send one.
func (i *Issuer) handleToolRequest(ctx context.Context, m mqtt.Message) {
	var r issuerapi.Request
	if json.Unmarshal(m.Payload, &r) != nil {
		return
	}
	err := i.update(ctx, func(s *state) error {
		s.mergeKnown(r.Known)
		var errs []error
		for _, key := range r.Deny {
			errs = append(errs, i.deny(s, key))
		}
		for _, g := range r.Approve {
			errs = append(errs, i.approve(s, g))
		}
		for _, g := range r.Change {
			i.change(s, g)
		}
		return cmp.Or(errs...)
	})
	i.pruneWaiting()
	replies := []issuerapi.Reply{{}}
	if err != nil {
		replies[0].Error = err.Error()
	} else if r.WantStatus {
		replies = i.status(r.WantRevoked)
	} else {
		for part := range issuerapi.Split(i.reportedGrants(r.WantGrants)) {
			replies = append(replies, issuerapi.Reply{Status: issuerapi.Status{Joined: part}})
		}
	}
	for part, reply := range replies {
		reply.ID, reply.Part, reply.Parts = r.ID, part, len(replies)
		payload, _ := json.Marshal(reply) // it holds nothing that could fail
		i.publish(issuerapi.ReplyTopic(i.o.Fleet), payload)
	}
}

func (i *Issuer) waitingWith(key string) *waitingDevice {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.waiting[key]
}

func (i *Issuer) deny(s *state, key string) error {
	if _, denied := s.Denied[key]; denied {
		return nil
	}
	box := i.waitingWith(key)
	if box == nil {
		return errors.New("one of these devices no longer waits: see outvane approve")
	}
	s.Denied[key], s.dirty = deniedDevice{box.JoiningDevice, box.token.Token, box.token.serial}, true
	return nil
}

// approve stores a grant, and spends one use of the device's token unless the key has a name already.
func (i *Issuer) approve(s *state, g issuerapi.Grant) error {
	if _, known := s.Grants[g.Key]; known {
		i.change(s, g)
		return nil
	}
	var t token
	if box := i.waitingWith(g.Key); box != nil {
		t = box.token
	} else if box, denied := s.Denied[g.Key]; denied {
		t = token{Token: box.Terms, id: box.Token, serial: box.TokenSerial}
	} else {
		return fmt.Errorf("%s no longer waits: see outvane approve", g.Name)
	}
	if err := cmp.Or(s.checkToken(t), s.noRoom); err != nil {
		return fmt.Errorf("%s cannot be approved, since %w", g.Name, err)
	}
	delete(s.Denied, g.Key)
	g.Seconds = t.DeviceSeconds
	s.Used[t.id]++
	s.Grants[g.Key], s.dirty = g, true
	return nil
}

// change stores a grant if it is newer than the key's present one. The key need not have one, since it may have been lost.
func (i *Issuer) change(s *state, g issuerapi.Grant) {
	earlier := s.Grants[g.Key]
	if earlier.Revision >= g.Revision {
		return
	}
	if s.Changed[g.Key] == "" || i.deviceUsesGrant(earlier) {
		s.Changed[g.Key] = cmp.Or(earlier.Name, g.Name)
	}
	g.Seconds = cmp.Or(g.Seconds, earlier.Seconds)
	s.Grants[g.Key], s.dirty = g, true
}

// status returns all that the issuer knows, in parts that fit the broker's limit on a message.
func (i *Issuer) status(withRevoked bool) []issuerapi.Reply {
	s := i.state.Load()
	replies, boxes := []issuerapi.Reply{{Status: issuerapi.Status{Used: s.Used}}}, i.Waiting()
	for _, denied := range s.Denied {
		denied.Denied = true
		boxes = append(boxes, denied.JoiningDevice)
	}
	for part := range issuerapi.Split(boxes) {
		replies = append(replies, issuerapi.Reply{Status: issuerapi.Status{Waiting: part}})
	}
	joined := slices.DeleteFunc(slices.Collect(maps.Values(s.Grants)), s.retired)
	for part := range issuerapi.Split(joined) {
		replies = append(replies, issuerapi.Reply{Status: issuerapi.Status{Joined: part}})
	}
	inUse := i.Certificates()
	for n := range inUse {
		if cert := i.reportedCertificate(inUse[n].Name); cert != nil {
			inUse[n].Serial = cert.SerialNumber.Bytes()
		}
	}
	for part := range issuerapi.Split(inUse) {
		replies = append(replies, issuerapi.Reply{Status: issuerapi.Status{InUse: part}})
	}
	if withRevoked {
		for part := range issuerapi.Split(s.revokedSerials()) {
			replies = append(replies, issuerapi.Reply{Status: issuerapi.Status{Revoked: part}})
		}
	}
	return replies
}
