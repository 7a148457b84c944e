package mqtt

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

func TestAPublishIsWrittenAsPahoWritesIt(t *testing.T) {
	var got, want bytes.Buffer
	out := bufio.NewWriterSize(&got, 16)
	for i, size := range []int{0, 1, 120, 122, 123, 16378, 16379, 3 << 20} {
		for _, id := range []uint16{0, 0x1234} {
			m := Message{Topic: "a/b", Payload: bytes.Repeat([]byte{byte(i)}, size), Retained: i%2 == 0}
			header := packets.FixedHeader{MessageType: packets.Publish, Retain: m.Retained, Qos: byte(min(id, 1))}
			packet := packets.PublishPacket{FixedHeader: header, TopicName: m.Topic, Payload: m.Payload, MessageID: id}
			if err := errors.Join(writePublish(out, m, id), out.Flush(), packet.Write(&want)); err != nil || !bytes.Equal(got.Bytes(), want.Bytes()) {
				t.Fatalf("a payload of %d bytes with the id %d differs (%v)", size, id, err)
			}
		}
	}
	for _, topic := range []string{"a\x00", "\xff", strings.Repeat("a", 1<<16)} {
		if writePublish(bufio.NewWriter(io.Discard), Message{Topic: topic}, 0) == nil {
			t.Errorf("the topic %.20q was written", topic)
		}
	}
}
