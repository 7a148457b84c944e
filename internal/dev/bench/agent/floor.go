package agent

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// repeatSamples publishes each of a device's samples again, through addr, with the least that MQTT over TLS allows:
// at QoS 0, with no keepalive and no answer. It writes the packets itself, since our own client pings when it gets no answer.
func (r rig) repeatSamples(device, addr string) {
	endpoint, err := r.broker("bare").Resolve()
	r.must(err)
	conn, err := (&tls.Dialer{Config: endpoint.TLS}).DialContext(r.context(), "tcp", addr)
	r.must(err)
	r.T.Cleanup(func() { conn.Close() })
	const connect, publish, version, cleanSession = 0x10, 0x30, 4, 2
	_, err = conn.Write(mqttPacket(connect, mqttString("MQTT"), []byte{version, cleanSession, 0, 0}, mqttString("bare")))
	r.must(err)
	var connack [4]byte
	if _, err = io.ReadFull(conn, connack[:]); err != nil || connack[3] != 0 {
		r.T.Fatalf("the bare publisher's login: %v, code %d", err, connack[3])
	}

	// The fleet has no bridge, and a name of the same length.
	topic := topics.Topic{Fleet: strings.Repeat("x", len(r.Fleet)), Device: device, Kind: topics.KindSample}.String()
	options := mqtt.Options{Broker: r.broker("repeater"), ClientID: "repeater", KeepAlive: time.Minute, Subscribe: []string{r.Topic(device, topics.KindSample)}}
	subscriber, err := mqtt.Dial(r.context(), options, nil, func(m mqtt.Message) {
		if _, err := conn.Write(mqttPacket(publish, mqttString(topic), m.Payload)); err != nil {
			r.T.Logf("the bare publisher: %v", err)
		}
	})
	r.must(err)
	r.T.Cleanup(subscriber.Close)
}

func mqttPacket(kind byte, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.AppendUvarint([]byte{kind}, uint64(len(body))), body...)
}

func mqttString(s string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(s))), s...)
}
