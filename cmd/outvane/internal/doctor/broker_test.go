package doctor

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// fakeConnection is slow, and is lost when it is closed.
type fakeConnection chan struct{}

func (c fakeConnection) Done() <-chan struct{}    { return c }
func (c fakeConnection) Err() error               { return io.EOF }
func (c fakeConnection) RoundTrip() time.Duration { return 20 * time.Second }
func (c fakeConnection) Close()                   { close(c) }

// subscribed runs a test on a fake clock, with a checker that has logged in.
func subscribed(t *testing.T, test func(*testing.T, *checker)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &checker{Options: Options{Fleet: "f", Wait: time.Minute}, subscriber: &subscriber{conn: make(fakeConnection), changed: make(chan struct{}, 1)}})
	})
}

func send[P topics.Payload](c *checker, kind topics.Kind, payload P) {
	c.subscriber.receive(mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: "a", Kind: kind}.String(), Payload: must(topics.Encode(payload))})
}

func TestOnlyAProbeShowsABridge(t *testing.T) {
	subscribed(t, func(t *testing.T, c *checker) {
		send(c, topics.KindSample, topics.Sample{})
		expect(t, c.bridge(t.Context()), Broken, "no bridge of the fleet f is heard")
		time.AfterFunc(30*time.Second, func() { c.subscriber.receive(mqtt.Message{Topic: topics.Probe("f")}) })
		expect(t, c.bridge(t.Context()), OK, "is connected")
	})
}

func TestAMissingAckIsTracedToTheDeviceOrTheBridge(t *testing.T) {
	subscribed(t, func(t *testing.T, c *checker) {
		send(c, topics.KindPresence, topics.Presence{Reason: topics.Stopped})
		expect(t, c.ack(t.Context()), Skipped, "no device is connected")
		send(c, topics.KindPresence, topics.Presence{Online: true})
		expect(t, c.ack(t.Context()), Broken, "a has sent no sample in 1m0s")
		send(c, topics.KindSample, topics.Sample{})
		expect(t, c.ack(t.Context()), Broken, "a sends samples, and gets no ack")

		stored := topics.AppendRange(nil, "run", 1)
		time.AfterFunc(c.Wait-time.Second, func() { send(c, topics.KindAck, topics.Ack{Time: time.Now().Add(-15 * time.Second), Stored: stored}) })
		expect(t, c.ack(t.Context()), OK, "the bridge acks a")
		send(c, topics.KindAck, topics.Ack{Time: time.Now(), Reason: "the store is down"})
		expect(t, c.ack(t.Context()), Warning, "and says: the store is down")
		send(c, topics.KindAck, topics.Ack{Time: time.Now().Add(time.Hour), Stored: stored})
		expect(t, c.ack(t.Context()), Warning, "differ by 1h0m0s")
	})
}

func TestALostConnectionIsNotTakenForSilence(t *testing.T) {
	subscribed(t, func(t *testing.T, c *checker) {
		c.Device = "a"
		c.subscriber.close()
		expect(t, c.bridge(t.Context()), Broken, "lost the broker (EOF)")
		expect(t, c.ack(t.Context()), Broken, "lost the broker (EOF)")
	})
}
