package growth

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// scrapedSamples is how many samples carry the series.
const scrapedSamples = 25

// startTarget returns the lines of an agent's config that scrape a handler.
func startTarget(t sandbox.T, interval time.Duration, serve http.HandlerFunc) string {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return fmt.Sprintf("interval: %s\nscrape: [{name: app, url: %q}]\n", interval, server.URL)
}

// scrapedSeries goes from the first scrape into the built-in store, with every value changing each time.
func scrapedSeries(t sandbox.T, count int) bothEnds {
	var scrapes atomic.Int64
	target := startTarget(t, 200*time.Millisecond, func(w http.ResponseWriter, _ *http.Request) {
		scrape := int(scrapes.Add(1))
		for i := range count {
			fmt.Fprintf(w, "app_requests_%d_total{code=\"200\",path=\"/item/%d\"} %d\n", i%20, i/20, scrape*(i+1))
		}
	})
	s := newStack(t)
	bridge := s.StartBridge()
	agent := s.StartAgentWithConfig("device", target)
	costs := startMeasuringBoth(t, agent, bridge)
	agent.Await("has delivered the samples", func(s uplink.Status) bool { return s.Buffer.Acked >= scrapedSamples })
	result := costs()
	if found, err := bridge.Query(`{__name__=~"app_requests_.*"}`); err != nil || len(found) != count {
		t.Fatalf("the store has %d of %d series: %v", len(found), count, err)
	}
	return result
}

// backlog goes from the start of an agent that has been offline, with a sample every 10 s, to the last ack.
func backlog(t sandbox.T, records int) bothEnds {
	const bufferBytes = 512 << 20 // the default would thin ten days
	s := newStack(t)
	bridge, tap := s.StartBridge(), s.Tap(s.Topic("device", topics.KindSample))
	agent := s.StartAgent("device", "--buffer-bytes", fmt.Sprint(bufferBytes))
	var sample topics.Sample
	sandbox.Eventually(t, "a sample with rates", func() error {
		if sent := tap.Payloads("device", topics.KindSample); len(sent) > 1 {
			return json.Unmarshal(sent[1], &sample)
		}
		return errors.New("there is none yet")
	})
	check(t, agent.Stop())

	buffer, err := store.Open(agent.DataDir, store.Options{MaxBytes: bufferBytes})
	check(t, err)
	const interval = 10 * time.Second
	start := time.Now().UTC().Truncate(time.Millisecond).Add(-time.Hour - time.Duration(records)*interval)
	sample.RunID, sample.BootID = "00000000000000aa", "00000000-0000-4000-8000-0000000000aa"
	for seq := 1; seq <= records; seq++ {
		uptime := time.Duration(seq) * interval
		sample.Seq, sample.Time, sample.MonotonicMillis = uint64(seq), start.Add(uptime), uptime.Milliseconds()
		sample.UptimeSeconds, sample.Buffer = new(uptime.Seconds()), buffer.Counts()
		payload, err := topics.Encode(sample)
		check(t, err)
		if buffer.Append(store.Record{RunID: sample.RunID, Seq: sample.Seq, Payload: payload}); seq%2000 == 0 {
			check(t, buffer.Commit())
		}
	}
	check(t, buffer.Close())

	bridgeCost := startMeasuring(t, bridge.Process)
	agent.Restart()
	for acked := uint64(0); acked < uint64(records); { // each step has the whole timeout
		enough := min(acked+5000, uint64(records))
		acked = agent.Await("delivers its backlog", func(s uplink.Status) bool { return s.Buffer.Acked >= enough }).Buffer.Acked
	}
	if counts := agent.AwaitDrained().Buffer; counts.Acked < uint64(records) || counts.Dropped > 0 {
		t.Fatalf("the drain lost records: %+v", counts)
	}
	return bothEnds{costSoFar(t, agent.Process), bridgeCost()}
}
