package mqtt

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// writePublish writes a message with no buffer of its own, where paho makes three. An id raises the QoS to 1.
func writePublish(out *bufio.Writer, m Message, id uint16) error {
	const qos1Flag = 2
	first, length := byte(publishAtQoS0), 2+m.size()
	if m.Retained {
		first |= retainFlag
	}
	if id != 0 {
		first, length = first|qos1Flag, length+2
	}
	if len(m.Topic) > math.MaxUint16 || length >= 1<<(7*maxLengthBytes) {
		return fmt.Errorf("MQTT cannot carry a topic of %d bytes with a payload of %d", len(m.Topic), len(m.Payload))
	}
	if err := (&packets.PublishPacket{TopicName: m.Topic}).Validate(); err != nil {
		return err
	}
	head := binary.AppendUvarint(append(out.AvailableBuffer(), first), uint64(length))
	head = append(binary.BigEndian.AppendUint16(head, uint16(len(m.Topic))), m.Topic...)
	if id != 0 {
		head = binary.BigEndian.AppendUint16(head, id)
	}
	_, _ = out.Write(head) // the next write repeats its error
	_, err := out.Write(m.Payload)
	return err
}
