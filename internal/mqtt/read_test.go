package mqtt

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

func publishBytes(t *testing.T, m Message) []byte {
	var out bytes.Buffer
	packet := packets.PublishPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Publish, Retain: m.Retained}, TopicName: m.Topic, Payload: m.Payload}
	if err := packet.Write(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAPublishIsReadAsPahoWroteIt(t *testing.T) {
	for i, size := range []int{0, 1, 122, 123, 4091, 4092, 16378, 16379, 2 << 20} { // where the length gains a byte, or passes the buffer
		want := Message{Topic: "a/b", Payload: bytes.Repeat([]byte("x"), size), Retained: i%2 == 0}
		for _, borrow := range []bool{false, true} {
			in := newReader(iotest.HalfReader(bytes.NewReader(bytes.Repeat(publishBytes(t, want), 2))), Options{BorrowPayloads: borrow})
			for range 2 {
				got, err := readPublish(in)
				publishBuffered(in) // it must leave a borrowed payload where it is
				if err != nil || got.Topic != want.Topic || got.Retained != want.Retained || !bytes.Equal(got.Payload, want.Payload) {
					t.Errorf("%d bytes: got %q with %d bytes, retained %v, and %v", size, got.Topic, len(got.Payload), got.Retained, err)
				}
			}
		}
	}
}

func TestAHugePublishIsCutAndTheNextIsWhole(t *testing.T) {
	huge, next := publishBytes(t, Message{Topic: "a", Payload: make([]byte, 17<<20)}), publishBytes(t, Message{Topic: "b", Payload: []byte("next")})
	in := newReader(bytes.NewReader(append(huge, next...)), Options{})
	if m, err := readPublish(in); err != nil || len(m.Payload) <= 16<<20 || len(m.Payload) > maxBodyBytes {
		t.Errorf("the first has %d bytes, and %v", len(m.Payload), err)
	}
	if m, err := readPublish(in); err != nil || string(m.Payload) != "next" {
		t.Errorf("the second is %.20q, and %v", m.Payload, err)
	}
}

func TestAMalformedPublishIsAnError(t *testing.T) {
	for name, packet := range map[string]string{
		"no length": "\x30", "no topic": "\x30\x01\x00", "cut short": "\x30\x05\x00\x01a", "a topic past the end": "\x30\x03\x00\x02a",
		"too long": "\x30\xff\xff\xff\xff\x01", "not UTF-8": "\x30\x03\x00\x01\xff", "a null": "\x30\x03\x00\x01\x00",
	} {
		if _, err := readPublish(newReader(strings.NewReader(packet), Options{BorrowPayloads: true})); err == nil {
			t.Errorf("%s was read", name)
		}
	}
}

func TestAnswersWaitOnlyForMessagesThatHaveArrived(t *testing.T) {
	one := publishBytes(t, Message{Topic: "a", Payload: make([]byte, 200)})
	for name, rest := range map[string][]byte{
		"nothing": nil, "a byte": one[:1], "half a length": one[:2], "most of a message": one[:len(one)-1], "a PINGRESP": {packets.Pingresp << 4, 0},
	} {
		c := &Conn{writerWake: make(chan struct{}, 1)}
		in := newReader(bytes.NewReader(slices.Concat(one, one, one, rest)), Options{})
		var woken []int
		for range 3 {
			if err := c.readPacket(in, func(Message) { c.enqueue(outgoing{}) }); err != nil {
				t.Fatal(err)
			}
			woken = append(woken, len(c.writerWake))
		}
		if !slices.Equal(woken, []int{0, 0, 1}) || c.writeLater.Load() {
			t.Errorf("three messages and %s: after each, the writer is woken %v times", name, woken)
		}
	}
}
