package inventory

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/protocol/availability"
)

const devicesPerQuery = 25

// Undated returns the devices that have an inventory of unknown age.
func Undated(devices []*Device) []*Device {
	return slices.DeleteFunc(slices.Clone(devices), func(d *Device) bool { return !d.AsOf.IsZero() || d.AgentVersion == "" })
}

// DateFromHistory gives each undated device the time of its last sample. It widens the query only for devices that are still undated.
func DateFromHistory(ctx context.Context, q availability.Querier, fleet string, devices []*Device, now time.Time) error {
	for _, span := range []string{"2h", "2d", "32d", "400d"} {
		for some := range slices.Chunk(Undated(devices), devicesPerQuery) {
			var names []string
			for _, d := range some {
				names = append(names, regexp.QuoteMeta(d.Name))
			}
			found, err := q.Query(ctx, fmt.Sprintf("max by (device) (max_over_time(outvane_device_sample_timestamp_seconds{fleet=%q,device=~%q}[%s]))",
				fleet, strings.Join(names, "|"), span), now)
			if err != nil {
				return err
			}
			for _, series := range found {
				if i := slices.IndexFunc(some, func(d *Device) bool { return d.Name == series.Labels["device"] }); i >= 0 && len(series.Points) > 0 {
					some[i].AsOf = time.UnixMilli(int64(series.Points[0].Value * 1000))
				}
			}
		}
	}
	return nil
}
