// Package retire takes names out of a running fleet: off the broker, and out of the cluster.
package retire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/cmd/outvane/internal/issuerclient"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/topics"
)

// Retirement is one run of outvane retire. Each step can be repeated.
type Retirement struct {
	Fleet string
	Names []string
	// Authority has revoked the names. It is nil if the operator uses a certificate authority of their own.
	Authority *pki.Authority
	// Broker is how to log in. With an Authority, only its URL counts, if it has one.
	Broker mqtt.Broker
	// Wait bounds the wait for the broker to reload.
	Wait  time.Duration
	Print func(line string)
}

// OnBroker cuts the names off, and then clears their retained topics, which they would otherwise fill again.
func (r Retirement) OnBroker(ctx context.Context) error {
	if r.Authority != nil {
		if err := r.CutOff(ctx); err != nil {
			return err
		}
	}
	if len(r.devices()) == 0 {
		return nil
	}
	// A viewer that shares the operator's identity reconnects, and evicts this login in turn.
	err := r.clear(ctx)
	for try := 0; errors.Is(err, errConnectionLost) && try < 3; try++ {
		err = r.clear(ctx)
	}
	if err != nil {
		return fmt.Errorf("clearing the retained topics: %w", err)
	}
	r.Print("Cleared the retained topics.")
	return nil
}

// CutOff waits until the broker refuses what the Authority has revoked, and then ends the names' connections.
func (r Retirement) CutOff(ctx context.Context) error {
	if err := r.awaitRefusal(ctx); err != nil {
		return err
	}
	for _, name := range r.Names {
		for _, login := range r.Authority.LoginsOf(name) {
			if err := r.evict(ctx, login); err != nil {
				return fmt.Errorf("ending the connection of %s: %w", login, err)
			}
		}
	}
	r.Print("The broker refuses the revoked certificates, and any connection is ended.")
	return nil
}

// devices leaves out viewers and the like, which have no topics or objects.
func (r Retirement) devices() []string {
	return slices.DeleteFunc(slices.Clone(r.Names), func(name string) bool { return input.CheckName(name) != nil })
}

func (r Retirement) awaitRefusal(ctx context.Context) error {
	revokedBundle, _, err := r.Authority.RevokedTestBundle()
	if err != nil {
		return err
	}
	endpoint, err := mqtt.Broker{URL: r.Broker.URL, Plaintext: r.Broker.Plaintext, InMemory: &revokedBundle}.Resolve()
	if err != nil {
		return err
	}
	start, warned := time.Now(), false
	for {
		err := endpoint.ProbeTLS(ctx)
		if mqtt.Revoked(err) && r.Authority.CheckSigner() == nil {
			// The device port has its own CRL, which may not have been copied to the broker.
			err = issuerclient.Client{Authority: r.Authority, Broker: r.Broker, Wait: 15 * time.Second}.ProbeDevicePort(ctx, true)
			if err != nil && !mqtt.Revoked(err) && ctx.Err() == nil {
				r.Print(fmt.Sprintf("The device port cannot be asked (%v), so its revocations are not proven.", err))
				return nil
			}
		}
		if mqtt.Revoked(err) {
			return nil
		}
		state := "still admits the revoked certificates"
		if err != nil {
			state = fmt.Sprintf("cannot be asked (%v)", err)
		}
		switch waited := time.Since(start); {
		case ctx.Err() != nil || waited >= r.Wait:
			return fmt.Errorf("not finished, since the broker %s: give it %s, reload it (SIGHUP), and run this again", state, r.Authority.BrokerDir())
		case waited > time.Second && !warned:
			warned = true
			r.Print(fmt.Sprintf("The broker %s. Give it %s, and reload it (SIGHUP). Waiting up to %v.", state, r.Authority.BrokerDir(), r.Wait))
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(100*time.Millisecond+time.Since(start)/4, 2*time.Second)):
		}
	}
}

// evict logs in under a name, so that the broker drops the client that has it. That client is revoked, and cannot reconnect.
func (r Retirement) evict(ctx context.Context, name string) error {
	conn, err := r.dial(ctx, name, nil, func(mqtt.Message) {})
	if err == nil {
		conn.Close()
	}
	return err
}

// login returns temporary credentials for a name, or r.Broker if there is no Authority.
func (r Retirement) login(name string) (mqtt.Broker, error) {
	if r.Authority == nil {
		return r.Broker, nil
	}
	temporary, err := r.Authority.TemporaryBundle(name)
	return mqtt.Broker{URL: r.Broker.URL, Plaintext: r.Broker.Plaintext, InMemory: &temporary}, err
}

// CheckACL proves that the broker refuses a forbidden message, since a reload can leave it with no ACL.
func (r Retirement) CheckACL(ctx context.Context) error {
	broker, err := r.login("check_" + r.Fleet)
	if err != nil {
		return err
	}
	endpoint, err := broker.Resolve()
	if err != nil {
		return err
	}
	switch err := aclcheck.Try(ctx, broker, r.Fleet); {
	case err == nil:
		r.Print("The broker enforces its ACL.")
	case errors.Is(err, aclcheck.ErrNotEnforced) && endpoint.Username == "" && endpoint.Certificate() == nil:
		r.Print("The broker lets anybody publish anything, so a device that is still running will come back.")
	case errors.Is(err, aclcheck.ErrNotEnforced):
		return fmt.Errorf("not finished, since %w: %s; then run retire again", err, aclcheck.Fix)
	case errors.Is(err, aclcheck.ErrHungUp) && r.Authority == nil:
		r.Print("The ACL is not proven: " + err.Error() + ".")
	default:
		return fmt.Errorf("trying the broker's ACL: %w: run retire again", err)
	}
	return nil
}

func (r Retirement) dial(ctx context.Context, name string, filters []string, received func(mqtt.Message)) (*mqtt.Conn, error) {
	broker, err := r.login(name)
	if err != nil {
		return nil, err
	}
	return mqtt.Dial(ctx, mqtt.Options{
		Broker: broker, ClientID: mqtt.TemporaryClientID(), Subscribe: filters, KeepAlive: time.Minute, QueueBytes: 1 << 20,
	}, nil, received)
}

var errConnectionLost = errors.New("the connection was lost: stop whatever else uses the operator's identity, and run retire again")

// clear deletes the devices' retained messages. It waits to receive its own deletions,
// since a broker also acknowledges a message that its ACL drops.
func (r Retirement) clear(ctx context.Context) error {
	var operator string
	if r.Authority != nil {
		operator = r.Authority.NameOf(bundle.Operator)
	}
	var filters, discovery []string
	for _, name := range r.devices() {
		for _, kind := range []topics.Kind{topics.KindPresence, topics.KindState} {
			filters = append(filters, topics.Topic{Fleet: r.Fleet, Device: name, Kind: kind}.String())
		}
		discovery = append(discovery, "homeassistant/device/"+strings.ReplaceAll(name, ".", "_")+"/config")
	}
	echoes := make(chan struct{}, len(filters))
	conn, err := r.dial(ctx, operator, filters, func(m mqtt.Message) {
		if len(m.Payload) == 0 && len(echoes) < cap(echoes) {
			echoes <- struct{}{}
		}
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, topic := range slices.Concat(filters, discovery) {
		if conn.Deliver(ctx, mqtt.Message{Topic: topic, Retained: true}) != nil {
			return cmp.Or(ctx.Err(), errConnectionLost)
		}
	}
	for range filters {
		select {
		case <-echoes:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(r.Wait+time.Second, 20*time.Second) + 2*conn.RoundTrip()):
			return errors.New("the broker drops this identity's messages: use the operator's, which may read and write each device's presence and state")
		}
	}
	return nil
}

// InCluster deletes the EdgeDevices. The bridge then removes what they own, such as a registered Node.
func (r Retirement) InCluster(ctx context.Context, client dynamic.Interface) error {
	if err := r.skipInJobs(ctx, client); err != nil {
		return err
	}
	devices := client.Resource(v1alpha1.GroupVersion.WithResource("edgedevices"))
	for _, name := range r.devices() {
		object, err := devices.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			if fleet := placement.FleetOf(object); fleet != r.Fleet {
				r.Print(fmt.Sprintf("The EdgeDevice %s is of the fleet %s, and is left alone.", name, fleet))
				continue
			}
			err = devices.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
		}
		switch {
		case apierrors.IsNotFound(err):
			r.Print("The cluster has no EdgeDevice " + name + ".")
		case err != nil:
			return fmt.Errorf("deleting the EdgeDevice %s: %w: run retire again, or add --kubernetes=false", name, err)
		default:
			r.Print("Deleted the EdgeDevice " + name + ".")
		}
	}
	return nil
}
