package mqtt

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// reader is the receiving side of a connection.
type reader struct {
	*bufio.Reader
	borrow bool // see [Options.BorrowPayloads]
}

// newReader sizes the buffer by the queue: a client that may send much also receives much.
func newReader(socket io.Reader, o Options) reader {
	return reader{bufio.NewReaderSize(socket, min(max(o.QueueBytes>>10, 4<<10), 64<<10)), o.BorrowPayloads}
}

// read passes each message from the broker to received, until the connection ends. It runs in a goroutine of its own.
func (c *Conn) read(in reader, received func(Message)) {
	for c.ctx.Err() == nil {
		if err := c.readPacket(in, received); err != nil {
			c.fail(err)
			return
		}
	}
}

func (c *Conn) readPacket(in reader, received func(Message)) error {
	first, err := in.Peek(1)
	if err != nil {
		return err
	}
	if first[0]&^retainFlag == publishAtQoS0 {
		m, err := readPublish(in)
		if err != nil {
			return err
		}
		// While more messages are buffered the writer is not woken, so that what received publishes for them leaves in one write.
		more := publishBuffered(in)
		if more {
			c.writeLater.Store(true)
		}
		received(m)
		if !more && c.writeLater.Swap(false) {
			c.wakeWriter()
		}
		return nil
	}
	packet, err := packets.ReadPacketWithLimit(in, maxBodyBytes)
	if err != nil {
		return err
	}
	switch packet := packet.(type) {
	case *packets.PublishPacket: // the broker has sent it at a higher QoS than the 0 that was asked for
		received(Message{Topic: packet.TopicName, Payload: packet.Payload, Retained: packet.Retain})
	case *packets.PubackPacket:
		c.pubackReceived(packet.MessageID)
	case *packets.PingrespPacket:
		c.mu.Lock()
		c.pings.answered(time.Now())
		c.meter.setRoundTrip(c.pings.roundTrip)
		c.mu.Unlock()
	default: // a CONNACK or SUBACK, which the handshake waits for
		select {
		case c.replies <- packet:
		default:
		}
	}
	return nil
}

// A PUBLISH at QoS 0 is one byte of type and flags, the length of the rest as
// a varint, the topic after two bytes of length, and the payload.
const (
	publishAtQoS0  = packets.Publish << 4
	retainFlag     = 1
	maxLengthBytes = 4
)

// maxBodyBytes is how much of a packet is kept. Even with the longest topic, that leaves a payload
// over the highest --max-message-bytes, so a packet that was cut short is refused as too large.
const maxBodyBytes = 2 + math.MaxUint16 + 16<<20 + 1

var errBadPublish = errors.New("the broker sent a malformed PUBLISH packet")

// readPublish copies the payload once at most. paho copies it twice, which would be most of the bridge's garbage.
func readPublish(in reader) (Message, error) {
	first, _ := in.ReadByte() // it cannot fail, since the caller has peeked at it
	length, err := binary.ReadUvarint(in)
	if err != nil {
		return Message{}, err
	}
	if length < 2 || length >= 1<<(7*maxLengthBytes) {
		return Message{}, errBadPublish
	}
	body, err := in.body(int(length))
	if err != nil {
		return Message{}, err
	}
	end := 2 + int(binary.BigEndian.Uint16(body))
	if end > len(body) {
		return Message{}, errBadPublish
	}
	publish := packets.PublishPacket{TopicName: string(body[2:end])}
	return Message{Topic: publish.TopicName, Payload: body[end:], Retained: first&retainFlag != 0}, publish.Validate()
}

func (in reader) body(length int) (body []byte, err error) {
	if in.borrow && length <= in.Size() {
		body, err = in.Peek(length)
	} else {
		body = make([]byte, min(length, maxBodyBytes))
		_, err = io.ReadFull(in, body)
		length -= len(body)
	}
	if err == nil {
		_, err = in.Discard(length)
	}
	return slices.Clip(body), err
}

// publishBuffered reports whether the next packet is for [readPublish], and will not wait for the network.
func publishBuffered(in reader) bool {
	next, _ := in.Peek(in.Buffered())
	if len(next) == 0 || next[0]&^retainFlag != publishAtQoS0 {
		return false
	}
	length, n := binary.Uvarint(next[1:])
	return n > 0 && length <= uint64(len(next)-1-n)
}
