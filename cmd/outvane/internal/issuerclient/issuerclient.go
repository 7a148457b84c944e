// Package issuerclient asks the bridge's issuer, through the broker.
package issuerclient

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/mqtt"
)

// Client logs in under a name of the tool's own, so that it evicts nothing that uses the operator's bundle.
type Client struct {
	// Authority may be closed.
	Authority *pki.Authority
	// Broker overrides the folder's broker URL, if it has a URL. Its credentials are not used.
	Broker mqtt.Broker
	// Wait bounds each call.
	Wait time.Duration
}

// Status returns all that the issuer knows. Joined also has the devices that are known only from a certificate in use.
func (c Client) Status(ctx context.Context) (issuerapi.Status, error) {
	status, err := c.ask(ctx, issuerapi.Request{WantStatus: true})
	for names := range issuerapi.Split(c.Authority.Unrecorded(status)) {
		more, err := c.ask(ctx, issuerapi.Request{WantGrants: names})
		if err != nil {
			return issuerapi.Status{}, err
		}
		status.Joined = append(status.Joined, more.Joined...)
	}
	return status, err
}

// Revoked returns every serial number that the issuer has been told is revoked.
func (c Client) Revoked(ctx context.Context) ([][]byte, error) {
	status, err := c.ask(ctx, issuerapi.Request{WantStatus: true, WantRevoked: true})
	return status.Revoked, err
}

// Approve gives names to devices that wait to join.
func (c Client) Approve(ctx context.Context, grants []issuerapi.Grant) error {
	return askInParts(ctx, c, grants, func(part []issuerapi.Grant) issuerapi.Request { return issuerapi.Request{Approve: part} })
}

// Change gives devices that have joined another name, other labels or another certificate lifetime.
func (c Client) Change(ctx context.Context, grants []issuerapi.Grant) error {
	return askInParts(ctx, c, grants, func(part []issuerapi.Grant) issuerapi.Request { return issuerapi.Request{Change: part} })
}

// Deny refuses devices that wait to join, by their keys.
func (c Client) Deny(ctx context.Context, keys []string) error {
	return askInParts(ctx, c, keys, func(part []string) issuerapi.Request { return issuerapi.Request{Deny: part} })
}

func askInParts[T issuerapi.Grant | string](ctx context.Context, c Client, items []T, request func([]T) issuerapi.Request) error {
	for part := range issuerapi.Split(items) {
		if _, err := c.ask(ctx, request(part)); err != nil {
			return err
		}
	}
	return nil
}

// SendKnown sends what the folder knows, as every request does, and waits for no reply.
func (c Client) SendKnown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Wait)
	defer cancel()
	conn, err := c.dial(ctx, func(mqtt.Message) {})
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Deliver(ctx, c.message(issuerapi.Request{}))
}

func (c Client) dial(ctx context.Context, received func(mqtt.Message)) (*mqtt.Conn, error) {
	if err := c.Authority.CheckSigner(); err != nil {
		return nil, err
	}
	login, err := c.Authority.TemporaryBundle(c.Authority.NameOf(pki.RoleTool))
	if err != nil {
		return nil, err
	}
	conn, err := mqtt.Dial(ctx, mqtt.Options{
		Broker: mqtt.Broker{URL: c.Broker.URL, Plaintext: c.Broker.Plaintext, InMemory: &login}, ClientID: mqtt.TemporaryClientID(),
		Subscribe: []string{issuerapi.ReplyTopic(c.Authority.Fleet)}, KeepAlive: time.Minute, QueueBytes: 1 << 20,
	}, nil, received)
	if err != nil {
		return nil, fmt.Errorf("the broker cannot be asked (%w): see outvane doctor", err)
	}
	return conn, nil
}

// maxRevoked bounds the serial numbers in a request, to keep it within the broker's size limit. Earlier requests carried the older ones.
const maxRevoked = 20_000

func (c Client) message(r issuerapi.Request) mqtt.Message {
	r.Known = c.Authority.ForBridge()
	r.Revoked = r.Revoked[max(0, len(r.Revoked)-maxRevoked):]
	payload, _ := json.Marshal(r) // it holds nothing that could fail
	return mqtt.Message{Topic: issuerapi.RequestTopic(c.Authority.Fleet), Payload: payload}
}

var errEvicted = errors.New("the connection was lost")

// ask connects again when it is evicted, as by the same command in another terminal.
func (c Client) ask(ctx context.Context, r issuerapi.Request) (status issuerapi.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.Wait)
	defer cancel()
	for {
		if status, err = c.askOnce(ctx, r); !errors.Is(err, errEvicted) {
			return status, err
		}
		select {
		case <-ctx.Done():
			return status, err
		case <-time.After(mathrand.N(time.Second)):
		}
	}
}

// askOnce repeats the request on one connection, with exponential backoff, until all parts of one reply have come.
func (c Client) askOnce(ctx context.Context, r issuerapi.Request) (issuerapi.Status, error) {
	replies := make(chan issuerapi.Reply, 4096)
	conn, err := c.dial(ctx, func(m mqtt.Message) {
		var reply issuerapi.Reply
		if json.Unmarshal(m.Payload, &reply) == nil && len(replies) < cap(replies) {
			replies <- reply
		}
	})
	if err != nil {
		return issuerapi.Status{}, err
	}
	defer conn.Close()
	parts := map[string][]issuerapi.Reply{} // by the ids that were sent
	for pause, again := time.Second, time.After(0); ; {
		select {
		case <-again:
			r.ID = rand.Text()
			parts[r.ID] = nil
			conn.Publish(c.message(r))
			again, pause = time.After(pause+2*conn.RoundTrip()), 2*pause
		case reply := <-replies:
			got, ours := parts[reply.ID]
			if !ours {
				continue
			} else if reply.Error != "" {
				return issuerapi.Status{}, fmt.Errorf("the bridge says: %s", reply.Error)
			}
			if parts[reply.ID] = append(got, reply); len(got)+1 == reply.Parts {
				return mergeReplies(parts[reply.ID]), nil
			}
		case <-conn.Done():
			return issuerapi.Status{}, errEvicted
		case <-ctx.Done():
			return issuerapi.Status{}, fmt.Errorf("the bridge has not answered in %v: start it with the bridge.yaml of this folder, and give the broker %s", c.Wait, c.Authority.BrokerDir())
		}
	}
}

func mergeReplies(parts []issuerapi.Reply) issuerapi.Status {
	all := issuerapi.Status{Used: parts[0].Used}
	for _, part := range parts {
		all.Waiting, all.Joined = append(all.Waiting, part.Waiting...), append(all.Joined, part.Joined...)
		all.InUse, all.Revoked = append(all.InUse, part.InUse...), append(all.Revoked, part.Revoked...)
	}
	return all
}
