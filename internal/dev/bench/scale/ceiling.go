package scale

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// floodDevices are enough that none passes the bridge's limit on one device's rate.
const floodDevices = 1000

type throughput struct {
	perSecond float64
	cpuEach   time.Duration // the subscriber's
}

func ceiling(t sandbox.T) []row {
	bridge := alone(t, func(t sandbox.T) throughput {
		s := startSystem(t, startMosquitto(t), noHistory)
		f := newFlood(t, s.Broker)
		s.awaitWritten(floodDevices)
		return f.measure(t, s.bridge.Process)
	})
	bare := alone(t, func(t sandbox.T) throughput {
		broker := startMosquitto(t)
		subscriber := startBare(t, broker)
		return newFlood(t, broker).measure(t, subscriber)
	})
	ratio := bridge.perSecond / bare.perSecond
	return []row{{
		"Ceiling, samples a second",
		fmt.Sprintf("%.0f against %.0f (%.2f); %d and %d µs of CPU a sample",
			bridge.perSecond, bare.perSecond, ratio, bridge.cpuEach.Microseconds(), bare.cpuEach.Microseconds()),
		"at least 0.7 of the bare subscriber's", ratio >= 0.7,
	}}
}

// flood sends each device's next sample as soon as the last is acked. It replays
// recorded samples, since making them would take the cores from what is measured.
type flood struct {
	conn    *mqtt.Conn
	replays map[string]*replay // by the topic of their acks
	acks    atomic.Int64
}

// replay is one device's sample, cut where its seq and time go.
type replay struct {
	topic, head, tail string
	seq               int
}

func (r *replay) next() mqtt.Message {
	r.seq++
	stamp := time.Now().UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)
	return mqtt.Message{Topic: r.topic, Payload: fmt.Appendf(nil, `%s"seq":%d,"time":"%s","bootId"%s`, r.head, r.seq, stamp, r.tail)}
}

// recording is a link that keeps what is published on it.
type recording []mqtt.Message

func (r *recording) Publish(m mqtt.Message) bool {
	*r = append(*r, m)
	return true
}

// newFlood connects, and introduces its devices.
func newFlood(t sandbox.T, broker *sandbox.Broker) *flood {
	f := &flood{replays: map[string]*replay{}}
	var hellos recording
	fleet := newFleet(t, fleetOf(broker, floodDevices))
	for i := range floodDevices {
		device := fleet.Device(i)
		device.Will()
		device.Connected(&hellos)
		device.TakeSample()
		sample := hellos[len(hellos)-1]
		hellos = hellos[:len(hellos)-1]
		head, _, _ := strings.Cut(string(sample.Payload), `"seq"`)
		_, tail, _ := strings.Cut(string(sample.Payload), `"bootId"`)
		f.replays[ackTopic(device)] = &replay{topic: sample.Topic, head: head, tail: tail}
	}
	options := mqtt.Options{
		Broker: mqtt.Broker{URL: broker.URL}, ClientID: "flood", KeepAlive: time.Minute, QueueBytes: 64 << 20,
		Subscribe: []string{topics.Topic{Fleet: fleetName, Device: "+", Kind: topics.KindAck}.String()},
	}
	conn, err := mqtt.Dial(context.Background(), options, nil, f.acked)
	check(t, err)
	t.Cleanup(conn.Close)
	f.conn = conn
	for _, hello := range hellos {
		conn.Publish(hello)
	}
	return f
}

func ackTopic(device *simulate.Device) string {
	return topics.Topic{Fleet: fleetName, Device: device.Name(), Kind: topics.KindAck}.String()
}

func (f *flood) acked(ack mqtt.Message) {
	if strings.Contains(string(ack.Payload), `"stored"`) {
		f.acks.Add(1)
	}
	f.conn.Publish(f.replays[ack.Topic].next())
}

func (f *flood) measure(t sandbox.T, subscriber *sandbox.Process) throughput {
	for _, r := range f.replays {
		f.conn.Publish(r.next())
	}
	pass(t, 2*time.Second)
	start, acks, cpu := time.Now(), f.acks.Load(), cpuTime(t, subscriber)
	pass(t, 10*time.Second)
	if acks = f.acks.Load() - acks; acks == 0 {
		t.Fatalf("no sample was acked")
	}
	return throughput{float64(acks) / time.Since(start).Seconds(), (cpuTime(t, subscriber) - cpu) / time.Duration(acks)}
}
