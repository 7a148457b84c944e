//go:build slow

package e2e

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

func TestSlowAClaimLastsTenMinutesUnlessItIsRenewed(t *testing.T) {
	s := newStack(t)
	s.StartBridge()
	agent := s.StartAgent(named(s, "a"), "--send-interval", "15m")
	crashed, repeats := assignObject(t, s, "crashed", edgeServiceYAML, agent), assignObject(t, s, "repeats", edgeServiceYAML, agent)
	waits := assignObject(t, s, "waits", edgeServiceYAML, agent)
	// The last to report is the last that could expire.
	for _, o := range []assignedObject{waits, repeats, crashed} {
		o.reaches(`{}`, agent)
		o.report(agent, readyReport)
		o.shows(t, `status: {ready: 1}`)
	}
	tap := s.Tap(s.Topic(agent.Name, topics.KindReport))

	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", agent.Socket)
	}}}
	get := func(tag string) string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/v1/assignments/"+waits.path()+"?wait=1h", nil)
		if err != nil {
			return ""
		}
		request.Header.Set("If-None-Match", tag)
		reply, err := client.Do(request)
		if err != nil {
			return ""
		}
		defer reply.Body.Close()
		return reply.Header.Get("ETag")
	}
	go get(get(""))
	for range 3 {
		time.Sleep(3 * time.Minute) // the time that is under test
		repeats.report(agent, readyReport)
	}
	crashed.shows(t, `status: {ready: 1}`)
	time.Sleep(time.Minute)
	crashed.shows(t, `status: {ready: 0, conditions: [{status: "False"}]}`)
	repeats.shows(t, `status: {ready: 1}`)
	waits.shows(t, `status: {ready: 1}`)
	if sent := tap.Payloads(agent.Name, topics.KindReport); len(sent) > 1 {
		t.Errorf("the agent sent more than the one expiry: %q", sent)
	}
}
