package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// Thirty samples go in each sending, as with 10 s and five minutes. The benchmark runs that in real time.
func TestMeteredSampleCostsItsShareOfHalfAMegabyteADay(t *testing.T) {
	pki := sandbox.NewPKI(t)
	s := newStackWith(t, nil, sandbox.BrokerOptions{TLS: pki})
	bridge := s.StartBridge("--ca-file", pki.CAFile)
	// One mount, so that the size of a sample depends less on the machine.
	agent := s.StartAgent("a", "--ca-file", pki.CAFile, "--interval", "100ms", "--send-interval", "3s", "--mounts", "/")
	acked := func(records uint64) (uplink.Status, int64) {
		status := agent.Await("delivers batches", func(s uplink.Status) bool { return s.Buffer.Acked >= records })
		return status, agent.Link.Bytes(sandbox.Both)
	}
	first, before := acked(30)
	last, after := acked(first.Buffer.Acked + 90)

	// On a busy machine samples are late and sendings are not, so it is the sendings that are priced. One of them may also go whole.
	sendings := max(3, int64(last.Link.LastAckTime.Sub(first.Link.LastAckTime).Round(3*time.Second)/(3*time.Second)))
	if day := (after - before - 2000) / sendings * 288; day > 0.5e6 {
		t.Errorf("a day would cost %d bytes", day)
	}
	if samples, events := s.History(bridge, "a"); uint64(len(samples)+events) < last.Buffer.Acked {
		t.Errorf("history has %d samples and %d events of %d records", len(samples), events, last.Buffer.Acked)
	}
	status := agent.AwaitPending(0)
	if counted := status.Link.BytesToday; counted > 3*agent.Link.Bytes(sandbox.Both) || counted == 0 {
		t.Errorf("the agent counts %d bytes where %d crossed the link", counted, agent.Link.Bytes(sandbox.Both))
	}
}

func TestSpentBudgetHoldsHistoryButNotStateAcrossARestart(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < sandbox.Timeout {
		time.Sleep(left) // midnight would refill the budget
	}
	s.StartBridge()
	tap := s.Tap(topics.FromDevices(s.Fleet)...)
	const budget = 50_000
	agent := s.StartAgent("a", "--interval", "100ms", "--send-interval", "1h", "--daily-bytes", fmt.Sprint(budget))
	report := func(name, message string) {
		agent.Do(http.MethodPut, "/v1/reports/edgeservice.outvane.dev/a/"+name, fmt.Sprintf(`{"status":{"phase":"Ready","message":%q}}`, message))
	}
	agent.Await("is acked", func(s uplink.Status) bool { return s.Link.Answered })
	for i := range budget / 1000 {
		report(fmt.Sprint("n", i), strings.Repeat("x", 1000))
	}
	agent.Await("has spent its budget", func(s uplink.Status) bool { return s.Link.BytesToday > budget })
	spent := agent.AwaitPending(10).Link.BytesToday

	if err := agent.Stop(); err != nil {
		t.Fatal(err)
	}
	agent.Restart()
	held := agent.Await("holds its history back", func(s uplink.Status) bool { return s.Link.HistoryHeld })
	batches := len(tap.Payloads("a", topics.KindBacklog))
	report("late", "over the budget")
	sandbox.Eventually(t, "the report goes at once", func() error {
		if !bytes.Contains(bytes.Join(tap.Payloads("a", topics.KindReport), nil), []byte("over the budget")) {
			return errors.New("it has not come")
		}
		return nil
	})
	if held.Buffer.Pending < 10 || held.Buffer.Dropped > 0 || len(tap.Payloads("a", topics.KindBacklog)) != batches {
		t.Errorf("history did not wait: %+v", held.Buffer)
	}
	samples := tap.Payloads("a", topics.KindSample)
	var newest topics.Sample
	if err := json.Unmarshal(samples[len(samples)-1], &newest); err != nil || newest.LinkBytesToday == nil || *newest.LinkBytesToday < spent {
		t.Errorf("after %d bytes, the newest sample is %s", spent, samples[len(samples)-1])
	}
}
