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
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/kinds/placement"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/topics"
)

// Job is one retirement. Each step can be repeated.
type Job struct {
	Fleet string
	Names []string
	// Authority has revoked the names. It is nil where the operator has another.
	Authority *pki.Authority
	// Broker is how to log in. With an Authority, only its URL counts, if it has one.
	Broker mqtt.Broker
	// Wait bounds the wait for the broker to reload.
	Wait time.Duration
	Say  func(line string)
}

// OnBroker cuts the names off, and then clears their retained topics, which they would otherwise fill again.
func (j Job) OnBroker(ctx context.Context) error {
	if j.Authority != nil {
		if err := j.awaitRefusal(ctx); err != nil {
			return err
		}
		for _, name := range j.Names {
			if err := j.evict(ctx, name); err != nil {
				return fmt.Errorf("ending the connection of %s: %w", name, err)
			}
		}
		j.Say("The broker refuses the revoked certificates, and any connection is ended.")
	}
	if len(j.devices()) == 0 {
		return nil
	}
	// A viewer that shares the operator's identity reconnects, and evicts this login in turn.
	err := j.clear(ctx)
	for try := 0; errors.Is(err, errCutOff) && try < 3; try++ {
		err = j.clear(ctx)
	}
	if err != nil {
		return fmt.Errorf("clearing the retained topics: %w", err)
	}
	j.Say("Cleared the retained topics.")
	return nil
}

// devices leaves out viewers and the like, which leave no traces.
func (j Job) devices() []string {
	return slices.DeleteFunc(slices.Clone(j.Names), func(name string) bool { return input.CheckName(name) != nil })
}

func (j Job) awaitRefusal(ctx context.Context) error {
	witness, _, err := j.Authority.RevokedTestBundle()
	if err != nil {
		return err
	}
	endpoint, err := mqtt.Broker{URL: j.Broker.URL, Plaintext: j.Broker.Plaintext, InMemory: &witness}.Resolve()
	if err != nil {
		return err
	}
	start, told := time.Now(), false
	for {
		err := endpoint.ProbeTLS(ctx)
		if mqtt.Revoked(err) {
			return nil
		}
		state := "still admits the revoked certificates"
		if err != nil {
			state = fmt.Sprintf("cannot be asked (%v)", err)
		}
		switch waited := time.Since(start); {
		case ctx.Err() != nil || waited >= j.Wait:
			return fmt.Errorf("not finished, since the broker %s: give it %s, reload it (SIGHUP), and run retire again", state, j.Authority.BrokerDir())
		case waited > time.Second && !told:
			told = true
			j.Say(fmt.Sprintf("The broker %s. Give it %s, and reload it (SIGHUP). Waiting up to %v.", state, j.Authority.BrokerDir(), j.Wait))
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(100*time.Millisecond+time.Since(start)/4, 2*time.Second)):
		}
	}
}

// evict logs in under a name. The broker drops its holder, who cannot come back.
func (j Job) evict(ctx context.Context, name string) error {
	conn, err := j.dial(ctx, name, nil, func(mqtt.Message) {})
	if err == nil {
		conn.Close()
	}
	return err
}

// login returns a way in under a name, or the given one where the operator has another authority.
func (j Job) login(name string) (mqtt.Broker, error) {
	if j.Authority == nil {
		return j.Broker, nil
	}
	standIn, err := j.Authority.TemporaryBundle(name)
	return mqtt.Broker{URL: j.Broker.URL, Plaintext: j.Broker.Plaintext, InMemory: &standIn}, err
}

// CheckACL proves that the broker refuses a forbidden message, since a reload can leave it with no ACL.
func (j Job) CheckACL(ctx context.Context) error {
	broker, err := j.login("check_" + j.Fleet)
	if err != nil {
		return err
	}
	endpoint, err := broker.Resolve()
	if err != nil {
		return err
	}
	switch err := aclcheck.Try(ctx, broker, j.Fleet); {
	case err == nil:
		j.Say("The broker enforces its ACL.")
	case errors.Is(err, aclcheck.ErrNotEnforced) && endpoint.Username == "" && endpoint.Certificate() == nil:
		j.Say("The broker lets anybody publish anything, so a device that is still running will come back.")
	case errors.Is(err, aclcheck.ErrNotEnforced):
		return fmt.Errorf("not finished, since %w: %s; then run retire again", err, aclcheck.Cure)
	case errors.Is(err, aclcheck.ErrHungUp) && j.Authority == nil:
		j.Say("The ACL is not proven: " + err.Error() + ".")
	default:
		return fmt.Errorf("trying the broker's ACL: %w: run retire again", err)
	}
	return nil
}

func (j Job) dial(ctx context.Context, name string, filters []string, received func(mqtt.Message)) (*mqtt.Conn, error) {
	broker, err := j.login(name)
	if err != nil {
		return nil, err
	}
	return mqtt.Dial(ctx, mqtt.Options{
		Broker: broker, ClientID: mqtt.TemporaryClientID(), Subscribe: filters, KeepAlive: time.Minute, QueueBytes: 1 << 20,
	}, nil, received)
}

var errCutOff = errors.New("the connection was lost: stop whatever else uses the operator's identity, and run retire again")

// clear waits to hear its own messages, since a broker confirms one that its ACL drops too.
func (j Job) clear(ctx context.Context) error {
	var operator string
	if j.Authority != nil {
		operator = j.Authority.NameOf(bundle.Operator)
	}
	var filters, discovery []string
	for _, name := range j.devices() {
		for _, kind := range []topics.Kind{topics.KindPresence, topics.KindState} {
			filters = append(filters, topics.Topic{Fleet: j.Fleet, Device: name, Kind: kind}.String())
		}
		discovery = append(discovery, "homeassistant/device/"+strings.ReplaceAll(name, ".", "_")+"/config")
	}
	echoes := make(chan struct{}, len(filters))
	conn, err := j.dial(ctx, operator, filters, func(m mqtt.Message) {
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
			return cmp.Or(ctx.Err(), errCutOff)
		}
	}
	for range filters {
		select {
		case <-echoes:
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(j.Wait+time.Second, 20*time.Second)):
			return errors.New("the broker drops this identity's messages: use the operator's, which may read and write each device's presence and state")
		}
	}
	return nil
}

// InCluster deletes the EdgeDevices. The bridge then removes what hangs on them, such as a registered Node.
func (j Job) InCluster(ctx context.Context, client dynamic.Interface) error {
	if err := j.skipInJobs(ctx, client); err != nil {
		return err
	}
	devices := client.Resource(v1alpha1.GroupVersion.WithResource("edgedevices"))
	for _, name := range j.devices() {
		object, err := devices.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			if fleet := placement.FleetOf(object); fleet != j.Fleet {
				j.Say(fmt.Sprintf("The EdgeDevice %s is of the fleet %s, and is left alone.", name, fleet))
				continue
			}
			err = devices.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
		}
		switch {
		case apierrors.IsNotFound(err):
			j.Say("The cluster has no EdgeDevice " + name + ".")
		case err != nil:
			return fmt.Errorf("deleting the EdgeDevice %s: %w: run retire again, or add --kubernetes=false", name, err)
		default:
			j.Say("Deleted the EdgeDevice " + name + ".")
		}
	}
	return nil
}
