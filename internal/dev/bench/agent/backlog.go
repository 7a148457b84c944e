package agent

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

const (
	dayRecords = 24 * 60 * 60
	dayRun     = "00000000000000aa"
	// roomyBuffer holds a day at one sample a second, which the default would thin.
	roomyBuffer = 512 << 20
)

// addDay puts a day's outage into a data directory, with the readings of the samples given, round and round.
func (r rig) addDay(dir string, samples []topics.Sample, interval time.Duration, maxBytes int64) {
	buffer, err := store.Open(dir, store.Options{MaxBytes: maxBytes})
	r.must(err)
	start := time.Now().UTC().Truncate(time.Millisecond).Add(-25 * time.Hour)
	for seq := uint64(1); seq <= uint64(24*time.Hour/interval) && len(samples) > 0; seq++ {
		s, uptime := samples[seq%uint64(len(samples))], time.Duration(seq)*interval
		s.RunID, s.Seq, s.Time = dayRun, seq, start.Add(uptime)
		s.BootID, s.MonotonicMillis = "00000000-0000-4000-8000-0000000000aa", uptime.Milliseconds()
		s.UptimeSeconds, s.Buffer = new(uptime.Seconds()), buffer.Counts()
		payload, err := topics.Encode(s)
		r.must(err)
		buffer.Append(store.Record{RunID: s.RunID, Seq: seq, Payload: payload})
		if seq%2000 == 0 {
			r.must(buffer.Commit())
		}
	}
	r.must(buffer.Close())
}

type drained struct{ rate, bareRate, anonymous float64 }

func (r rig) drain(samples []topics.Sample) drained {
	r.T.Logf("draining a day's backlog")
	batches, rate, anonymous := r.drainByAgent("drain", samples)
	return drained{rate, r.drainBare("drain", batches), anonymous}
}

// arrival is a message, and when it came.
type arrival struct {
	mqtt.Message
	at time.Time
}

// listen connects as a bare client, and hears some of a device's topics.
func (r rig) listen(device string, kinds ...topics.Kind) (*mqtt.Conn, <-chan arrival) {
	options := mqtt.Options{Broker: r.broker("bare"), ClientID: "bare", KeepAlive: time.Minute, QueueBytes: 1 << 20}
	for _, kind := range kinds {
		options.Subscribe = append(options.Subscribe, r.Topic(device, kind))
	}
	arrivals := make(chan arrival, dayRecords)
	conn, err := mqtt.Dial(r.context(), options, nil, func(m mqtt.Message) { arrivals <- arrival{m, time.Now()} })
	r.must(err)
	return conn, arrivals
}

// storedUpTo returns the highest of the day's records that an ack has as stored, or zero.
func (r rig) storedUpTo(payload []byte) (last uint64) {
	var ack topics.Ack
	r.must(json.Unmarshal(payload, &ack))
	for _, stored := range ack.Stored {
		if stored.RunID == dayRun {
			last = max(last, stored.Last)
		}
	}
	return last
}

// drainByAgent times a drain from its first batch to its last ack.
func (r rig) drainByAgent(device string, samples []topics.Sample) (batches []arrival, rate, anonymous float64) {
	conn, arrivals := r.listen(device, topics.KindBacklog, topics.KindAck)
	defer conn.Close()
	agent := r.agent(device, r.Broker.Addr, "--buffer-bytes", fmt.Sprint(roomyBuffer))
	defer agent.Kill()
	r.must(agent.Stop())
	r.addDay(agent.DataDir, samples, time.Second, roomyBuffer)
	agent.Restart()
	look, giveUp := time.Tick(10*time.Millisecond), time.After(sandbox.Timeout)
	for {
		select {
		case <-giveUp:
			r.T.Fatalf("the backlog did not drain:\n%s", agent.Log())
		case <-look:
			anonymous = max(anonymous, r.anonymous(agent.Pid()))
		case m := <-arrivals:
			if m.Topic == r.Topic(device, topics.KindBacklog) {
				batches = append(batches, m)
			} else if r.storedUpTo(m.Payload) == dayRecords {
				anonymous = max(anonymous, r.peakWhileShrinking(agent))
				if buffer := agent.AwaitDrained().Buffer; buffer.Acked < dayRecords || buffer.Dropped > 0 {
					r.T.Fatalf("the drain lost records: %+v", buffer)
				}
				return batches, dayRecords / m.at.Sub(batches[0].at).Seconds(), anonymous
			}
		}
	}
}

// peakWhileShrinking covers the commit that ends a drain.
func (r rig) peakWhileShrinking(agent *stack.Agent) (anonymous float64) {
	sandbox.Eventually(r.T, "the buffer to shrink", func() error {
		anonymous = max(anonymous, r.anonymous(agent.Pid()))
		if size := r.fileSize(filepath.Join(agent.DataDir, "buffer.db")); size > 1<<20 {
			return fmt.Errorf("it takes %s", mebibytes(size))
		}
		return nil
	})
	return anonymous
}

// drainBare sends the same batches from memory, each when the bridge has acked the one before.
func (r rig) drainBare(device string, batches []arrival) float64 {
	conn, acks := r.listen(device, topics.KindAck)
	defer conn.Close()
	start, giveUp := time.Now(), time.After(sandbox.Timeout)
	for _, batch := range batches {
		conn.Publish(batch.Message)
		select {
		case <-giveUp:
			r.T.Fatalf("the bridge did not ack a bare publisher")
		case ack := <-acks:
			if r.storedUpTo(ack.Payload) == 0 {
				r.T.Fatalf("the bridge answered a bare publisher with %s", ack.Payload)
			}
		}
	}
	return dayRecords / time.Since(start).Seconds()
}

type started struct{ seconds, rss float64 }

// startUp returns the median time until an offline agent answers on its socket, and its memory after three samples.
func (r rig) startUp(samples []topics.Sample) started {
	dir := r.T.TempDir()
	r.addDay(dir, samples, time.Second, 0)
	command := sandbox.Command{Path: sandbox.Build(r.T, "outvane-agent"), Args: slices.Concat(r.login("start"),
		[]string{"--broker", "mqtts://" + sandbox.FreeAddr(r.T), "--data-dir", dir, "--interval", "1s", "--nvml-helper", "off"})}
	var times []float64
	for {
		start := time.Now()
		agent := command.Start(r.T)
		for !answers(filepath.Join(dir, "agent.sock")) {
			if !agent.Running() {
				r.T.Fatalf("the agent did not start:\n%s", agent.Log())
			}
			r.sleep(200 * time.Microsecond)
		}
		if times = append(times, time.Since(start).Seconds()); len(times) == 15 {
			defer agent.Kill()
			r.sleep(3500 * time.Millisecond)
			return started{median(times), r.usage(agent.Pid()).rss}
		}
		r.must(agent.Stop())
	}
}

func answers(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return false
	}
	defer conn.Close()
	if _, err = conn.Write([]byte("GET /v1/status HTTP/1.0\r\n\r\n")); err == nil {
		_, err = conn.Read(make([]byte, 4096))
	}
	return err == nil
}
