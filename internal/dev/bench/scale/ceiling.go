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
	// These are the CPU time of the subscriber and of the broker.
	cpuEach, brokerEach time.Duration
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
		"The most samples a second, without history",
		fmt.Sprintf("%.2f of the bare subscriber's: %.0f against %.0f, at %d and %d µs of CPU a sample. mosquitto takes %d and %d µs.",
			ratio, bridge.perSecond, bare.perSecond, bridge.cpuEach.Microseconds(), bare.cpuEach.Microseconds(),
			bridge.brokerEach.Microseconds(), bare.brokerEach.Microseconds()),
		"at least 0.8 of the bare subscriber's", ratio >= 0.8,
	}}
}

// flood sends each device's next sample as soon as the last is acked. It replays
// recorded samples, since making them would take the cores from what is measured.
type flood struct {
	broker  *sandbox.Broker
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
	f := &flood{broker: broker, replays: map[string]*replay{}}
	var hellos recording
	silent := fleetOf(broker, floodDevices)
	silent.Interval = 10 * time.Minute // so that none is lost while the EdgeDevices are made
	fleet := newFleet(t, silent)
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
		Broker: mqtt.Broker{URL: broker.URL}, ClientID: "flood", KeepAlive: time.Minute, QueueBytes: 64 << 20, BorrowPayloads: true,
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
	start, acks, cpu, brokerCPU := time.Now(), f.acks.Load(), cpuTime(t, subscriber), cpuTime(t, f.broker.Process)
	pass(t, 15*time.Second)
	if acks = f.acks.Load() - acks; acks == 0 {
		t.Fatalf("no sample was acked")
	}
	return throughput{
		perSecond: float64(acks) / time.Since(start).Seconds(),
		cpuEach:   (cpuTime(t, subscriber) - cpu) / time.Duration(acks), brokerEach: (cpuTime(t, f.broker.Process) - brokerCPU) / time.Duration(acks),
	}
}
