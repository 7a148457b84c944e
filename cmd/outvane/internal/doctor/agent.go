package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// askAgent learns of the login from the agent, which a second one would evict.
func (e *exam) askAgent(ctx context.Context) Finding {
	sockets := []string{e.Socket}
	if e.Socket == "" {
		sockets = []string{"/run/outvane/agent.sock", "/var/lib/outvane/agent.sock"}
		if home, err := os.UserHomeDir(); err == nil {
			sockets = append(sockets, filepath.Join(home, ".local", "state", "outvane", "agent.sock"))
		}
	}
	var err error
	for _, e.Socket = range sockets {
		if err = e.readStatus(ctx); err == nil || errors.Is(err, fs.ErrPermission) {
			break
		}
	}
	switch name := e.endpoint.Bundle.Name; {
	case errors.Is(err, fs.ErrPermission):
		return found(Broken, "this user may not use %s: run doctor as root", e.Socket)
	case err != nil:
		return found(Broken, "this is a device's login, and no agent answers at %s: start it, or give --socket", strings.Join(sockets, " or "))
	case e.agent.Fleet != e.Fleet || name != "" && name != e.agent.Device:
		return found(Broken, "the agent at %s is %s of the fleet %s, which is not what doctor was given: give both the same settings, and restart the agent", e.Socket, e.agent.Device, e.agent.Fleet)
	case !e.awaitAgent(ctx, func() bool { return e.agent.Link.Connected }):
		return found(Broken, "it is not connected (%s): check that it has the settings that doctor was given, and that no other client has its name", e.agent.Link.Error)
	}
	return found(Sound, "%s is logged in, with the agent %s", e.agent.Device, e.agent.AgentVersion)
}

func (e *exam) agentAck(ctx context.Context) Finding {
	if !e.awaitAgent(ctx, func() bool { return e.agent.Link.Answered }) {
		return found(Broken, "no ack comes (%s), so the fleet's bridge is down, or the ACL drops this device's messages: run outvane doctor %s beside the operator's folder",
			cmp.Or(e.agent.Link.Error, "no reason is given"), e.agent.Device)
	}
	if trouble := e.agent.Link.Error; trouble != "" {
		return found(Warning, "the bridge answers, and says: %s: see its log", trouble)
	}
	if i := slices.IndexFunc(e.agent.Conditions, func(c topics.Condition) bool { return c.Type == topics.ClockUnsynchronized && c.Status }); i >= 0 {
		return found(Warning, "the bridge acks, but the clock is not synchronized (%s): switch on NTP", e.agent.Conditions[i].Message)
	}
	return found(Sound, "the bridge acks; %d records wait", e.agent.Buffer.Pending)
}

func (e *exam) awaitAgent(ctx context.Context, done func() bool) bool {
	for end := time.Now().Add(e.Wait); !done(); {
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
		if e.readStatus(ctx) != nil || time.Now().After(end) {
			return done()
		}
	}
	return true
}

func (e *exam) readStatus(ctx context.Context) error {
	client := &http.Client{Timeout: networkTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", e.Socket)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/v1/status", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	e.agent = uplink.Status{}
	return json.NewDecoder(response.Body).Decode(&e.agent)
}
