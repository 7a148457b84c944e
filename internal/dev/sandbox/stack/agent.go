package stack

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

// Agent is a running outvane-agent.
type Agent struct {
	*sandbox.Process
	Name, DataDir, Socket string
	// Link lies between this agent and the broker.
	Link *sandbox.Proxy

	t      sandbox.T
	client *http.Client
}

// StartAgent starts an agent that samples this machine every second, and waits
// until its local API answers. Args override the defaults.
func (s *Stack) StartAgent(name string, args ...string) *Agent {
	s.T.Helper()
	return s.StartAgentWith(nil, name, args...)
}

// StartAgentWith is [Stack.StartAgent] with variables, such as HOST_PROC.
func (s *Stack) StartAgentWith(env []string, name string, args ...string) *Agent {
	s.T.Helper()
	return s.startAgent(env, name, func(broker string) []string { return append([]string{"--broker", broker, "--interval", "1s"}, args...) })
}

// StartAgentWithConfig is [Stack.StartAgent] with a config file, to which it adds a line
// for the broker. No flag pins the broker or the interval, so an EdgeConfig can set them.
func (s *Stack) StartAgentWithConfig(name, config string, args ...string) *Agent {
	s.T.Helper()
	return s.startAgent(nil, name, func(broker string) []string {
		return append([]string{"--config", sandbox.WriteFile(s.T, "agent.yaml", "broker: "+broker+"\n"+config)}, args...)
	})
}

func (s *Stack) startAgent(env []string, name string, args func(broker string) []string) *Agent {
	s.T.Helper()
	// A test's own temporary directory can be too long a path for a socket.
	dir, err := os.MkdirTemp("", "outvane-")
	if err != nil {
		s.T.Fatalf("%v", err)
	}
	s.T.Cleanup(func() { os.RemoveAll(dir) })
	a := &Agent{Name: name, DataDir: dir, Socket: filepath.Join(dir, "agent.sock"), Link: sandbox.StartProxy(s.T, s.Broker.Addr), t: s.T}
	transport := &http.Transport{MaxIdleConnsPerHost: 16, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", a.Socket)
	}}
	s.T.Cleanup(transport.CloseIdleConnections)
	a.client = &http.Client{Transport: transport, Timeout: sandbox.Timeout}

	defaults := []string{"--fleet", s.Fleet, "--name", name, "--data-dir", dir, "--nvml-helper", "off", "--log-format", "text"}
	a.Process = sandbox.Command{
		Path: sandbox.Build(s.T, "outvane-agent"), Args: append(defaults, args(s.Broker.URLVia(a.Link))...), Env: env,
		Ready: func() error { _, err := a.TryStatus(); return err },
	}.Start(s.T)
	return a
}

// Try makes a request of the local API, and returns the status code and body.
func (a *Agent) Try(method, path, body string) (int, string, error) {
	request, err := http.NewRequest(method, "http://localhost"+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return response.StatusCode, string(reply), err
}

// Do is [Agent.Try] for a request that must succeed.
func (a *Agent) Do(method, path, body string) string {
	a.t.Helper()
	code, reply, err := a.Try(method, path, body)
	if err != nil || code >= http.StatusMultipleChoices {
		a.t.Fatalf("%s %s on %s: %d %s %v", method, path, a.Name, code, reply, err)
	}
	return reply
}

// TryStatus reads GET /v1/status.
func (a *Agent) TryStatus() (status uplink.Status, err error) {
	_, reply, err := a.Try(http.MethodGet, "/v1/status", "")
	if err == nil {
		err = json.Unmarshal([]byte(reply), &status)
	}
	return status, err
}

// Await waits until check accepts the agent's status, and returns it.
func (a *Agent) Await(what string, check func(uplink.Status) bool) (status uplink.Status) {
	a.t.Helper()
	sandbox.Eventually(a.t, a.Name+" "+what, func() (err error) {
		if status, err = a.TryStatus(); err == nil && !check(status) {
			err = fmt.Errorf("its link is %+v, and its buffer %+v", status.Link, status.Buffer)
		}
		return err
	})
	return status
}

// AwaitPending waits until at least so many records are undelivered.
func (a *Agent) AwaitPending(records uint64) uplink.Status {
	a.t.Helper()
	return a.Await(fmt.Sprint("holds ", records, " records"), func(s uplink.Status) bool { return s.Buffer.Pending >= records })
}

// AwaitDrained waits until acks come and nothing is undelivered.
func (a *Agent) AwaitDrained() uplink.Status {
	a.t.Helper()
	return a.Await("has delivered everything", func(s uplink.Status) bool { return s.Link.Answered && s.Buffer.Pending == 0 })
}
