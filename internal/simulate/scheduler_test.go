package simulate

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachDeviceSamplesOnceAnIntervalUntilItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const devices = 20
		fleet, err := NewFleet(t.Context(), FleetOptions{Devices: devices, Options: Options{Fleet: "f", Name: "d", Interval: time.Second}})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		tasks := startScheduler(ctx, &running, devices, 2)
		for _, m := range fleet.devices {
			tasks.start(m.Device)
		}
		time.Sleep(5*time.Second - time.Nanosecond)
		synctest.Wait()
		stop()
		running.Wait()
		for _, m := range fleet.devices {
			m.stop()
		}
		time.Sleep(time.Minute)
		if got := fleet.Stats().Produced; got != 5*devices {
			t.Errorf("%d samples, want %d", got, 5*devices)
		}
	})
}
