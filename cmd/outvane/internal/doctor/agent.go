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

// askAgent asks the agent whether it is logged in, since a second login would evict it.
func (c *checker) askAgent(ctx context.Context) Finding {
	sockets := []string{c.Socket}
	if c.Socket == "" {
		sockets = []string{"/run/outvane/agent.sock", "/var/lib/outvane/agent.sock"}
		if home, err := os.UserHomeDir(); err == nil {
			sockets = append(sockets, filepath.Join(home, ".local", "state", "outvane", "agent.sock"))
		}
	}
	var err error
	for _, c.Socket = range sockets {
		if err = c.readStatus(ctx); err == nil || errors.Is(err, fs.ErrPermission) {
			break
		}
	}
	switch name := c.endpoint.Bundle.Name; {
	case errors.Is(err, fs.ErrPermission):
		return newFinding(Broken, "this user may not use %s: run doctor as root", c.Socket)
	case err != nil:
		return newFinding(Broken, "this is a device's login, and no agent answers at %s: start it, or give --socket", strings.Join(sockets, " or "))
	case c.agent.Fleet != c.Fleet || name != "" && name != c.agent.Device:
		return newFinding(Broken, "the agent at %s is %s of the fleet %s, which is not what doctor was given: give both the same settings, and restart the agent", c.Socket, c.agent.Device, c.agent.Fleet)
	case !c.awaitAgent(ctx, func() bool { return c.agent.Link.Connected }):
		return newFinding(Broken, "it is not connected (%s): check that it has the settings that doctor was given, and that no other client has its name", c.agent.Link.Error)
	}
	return newFinding(OK, "%s is logged in, with the agent %s", c.agent.Device, c.agent.AgentVersion)
}

func (c *checker) agentAck(ctx context.Context) Finding {
	if !c.awaitAgent(ctx, func() bool { return c.agent.Link.Answered }) {
		return newFinding(Broken, "no ack comes (%s), so the fleet's bridge is down, or the ACL drops this device's messages: run outvane doctor %s beside the operator's folder",
			cmp.Or(c.agent.Link.Error, "no reason is given"), c.agent.Device)
	}
	if reason := c.agent.Link.Error; reason != "" {
		return newFinding(Warning, "the bridge answers, and says: %s: see its log (%s)", reason, c.agent.Link.Figures())
	}
	if i := slices.IndexFunc(c.agent.Conditions, func(one topics.Condition) bool { return one.Type == topics.ClockUnsynchronized && one.Status }); i >= 0 {
		return newFinding(Warning, "the bridge acks, but the clock is not synchronized (%s): switch on NTP (%s)", c.agent.Conditions[i].Message, c.agent.Link.Figures())
	}
	return newFinding(OK, "the bridge acks; %d records wait; %s", c.agent.Buffer.Pending, c.agent.Link.Figures())
}

func (c *checker) awaitAgent(ctx context.Context, done func() bool) bool {
	for end := time.Now().Add(c.Wait); !done(); {
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
		if c.readStatus(ctx) != nil || time.Now().After(end) {
			return done()
		}
	}
	return true
}

func (c *checker) readStatus(ctx context.Context) error {
	client := &http.Client{Timeout: networkTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", c.Socket)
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
	c.agent = uplink.Status{}
	return json.NewDecoder(response.Body).Decode(&c.agent)
}
