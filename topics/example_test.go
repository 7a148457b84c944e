package topics_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/outvane/outvane/topics"
)

// Any MQTT client can follow a fleet. It subscribes to FromDevices, and treats each message like this.
func Example() {
	name := "outvane/v1/shop/devices/pi-7/sample"
	payload := []byte(`{"runId": "a1", "seq": 7, "cpu": {"usagePercent": 12.5}}`)

	topic, err := topics.Parse(name)
	if err != nil || topic.Kind != topics.KindSample {
		return // a later release may add kinds of topic
	}
	var sample topics.Sample
	if err := json.Unmarshal(payload, &sample); err != nil {
		log.Fatal(err)
	}
	if sample.Validate() == nil && sample.CPU != nil { // a reading that a device lacks is absent
		fmt.Printf("%s uses %g%% of its CPU\n", topic.Device, sample.CPU.UsagePercent)
	}
	// Output: pi-7 uses 12.5% of its CPU
}

func ExampleEncode() {
	payload, err := topics.Encode(topics.Report{
		Object:     topics.ObjectRef{Kind: "edgeservice.outvane.dev", Namespace: "default", Name: "detector"},
		Source:     topics.DefaultSource,
		ReportBody: topics.ReportBody{Metrics: map[string]float64{"fps": 25}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(topics.Topic{Fleet: "shop", Device: "pi-7", Kind: topics.KindReport})
	fmt.Println(string(payload))
	// Output:
	// outvane/v1/shop/devices/pi-7/report
	// {"object":"edgeservice.outvane.dev/default/detector","source":"default","metrics":{"fps":25}}
}

// An ack names exactly the records that were stored, so a device sends the others again.
func ExampleAppendRange() {
	var ack topics.Ack
	for _, seq := range []uint64{1, 2, 3, 5} {
		ack.Stored = topics.AppendRange(ack.Stored, "a1", seq)
	}
	fmt.Println(ack.Stored)
	// Output: [{a1 1 3} {a1 5 5}]
}
