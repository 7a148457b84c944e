// Command bare is the yardstick for the bridge: the least that a subscriber can
// do and still ack each live sample. It has the bridge's MQTT client and JSON decoder, and
// reads only the stamp. Its arguments are a broker's URL and a fleet.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/topics"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: bare URL FLEET")
	}
	fleet := os.Args[2]
	var out atomic.Pointer[mqtt.Conn]
	conn, err := mqtt.Dial(context.Background(), mqtt.Options{
		Broker: mqtt.Broker{URL: os.Args[1]}, ClientID: "bare", KeepAlive: 15 * time.Second, QueueBytes: 64 << 20, BorrowPayloads: true,
		Subscribe: []string{topics.Topic{Fleet: fleet, Device: "+", Kind: topics.KindSample}.String()},
	}, nil, func(m mqtt.Message) {
		var stamp topics.Stamp
		if conn := out.Load(); conn != nil && decode.Unmarshal(m.Payload, &stamp) == nil {
			ack, _ := topics.Encode(topics.Ack{Time: time.Now(), Stored: topics.AppendRange(nil, stamp.RunID, stamp.Seq)})
			to := topics.Topic{Fleet: fleet, Device: strings.Split(m.Topic, "/")[4], Kind: topics.KindAck}
			conn.Publish(mqtt.Message{Topic: to.String(), Payload: ack})
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	out.Store(conn)
	fmt.Println("subscribed")
	<-conn.Done()
	log.Fatal(conn.Err())
}
