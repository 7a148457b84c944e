// Command fill gives the benchmark a store whose head is as full as it ever gets, for which a fleet would need half an hour.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

const (
	interval = 10 * time.Second
	// span is just short of a block and a half, at which the head is compacted.
	span = builtin.BlockRange*3/2 - time.Minute
)

func main() {
	var o builtin.Options
	flag.StringVar(&o.Dir, "dir", "", "the store's folder")
	flag.StringVar(&o.Fleet, "fleet", "default", "the fleet")
	name, devices := flag.String("name", "sim", "what the devices' names start with"), flag.Int("devices", 10_000, "how many devices")
	flag.Parse()
	if err := fill(o, *name, *devices); err != nil {
		fmt.Fprintln(os.Stderr, "fill:", err)
		os.Exit(1)
	}
}

func fill(o builtin.Options, name string, devices int) (err error) {
	store, err := builtin.Open(o)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	records, samplers := make([]history.Record, devices), make([]func(time.Time) *topics.Sample, devices)
	for i := range devices {
		records[i].Device, samplers[i] = simulate.DeviceName(name, i), simulate.Past(i)
	}
	// The points start at a block boundary, so that the next compaction has a whole block to write.
	start := time.Now().Add(-span - time.Minute).Truncate(builtin.BlockRange)
	for since := time.Duration(0); since < span; since += interval {
		for i, sample := range samplers {
			records[i].Sample = sample(start.Add(since + interval*time.Duration(i)/time.Duration(devices)))
		}
		for _, result := range store.Store(context.Background(), records) {
			if result.Outcome != history.Stored {
				return errors.New(result.Reason)
			}
		}
	}
	return nil
}
