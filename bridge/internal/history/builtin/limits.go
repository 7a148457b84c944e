package builtin

import (
	"fmt"
	"strings"
	"sync"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/chunks"
)

// guaranteedSeries is how many series a device may have even in a full store, so that programs on other devices cannot crowd out its hardware readings.
const guaranteedSeries = 256

// seriesCounts counts the series in the TSDB's head, where a series stays for up to 30 minutes after its last point.
type seriesCounts struct {
	mu       sync.Mutex
	total    int
	byDevice map[string]int
}

// weight is what a series counts for against the limits: 1, plus 1 for each KiB of its labels.
func weight(series labels.Labels) int { return 1 + int(series.ByteSize()>>10) }

func (c *seriesCounts) add(series labels.Labels, sign int) {
	device := series.Get(deviceLabel)
	if device == "" {
		device = series.Get(eventDeviceLabel)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDevice == nil {
		c.byDevice = map[string]int{}
	}
	c.total += sign * weight(series)
	if count := c.byDevice[device] + sign*weight(series); count > 0 {
		c.byDevice[strings.Clone(device)] = count
	} else {
		delete(c.byDevice, device)
	}
}

// PreCreation refuses nothing, since the TSDB also calls it for the series in its log.
func (c *seriesCounts) PreCreation(labels.Labels) error { return nil }

func (c *seriesCounts) PostCreation(series labels.Labels) { c.add(series, 1) }

func (c *seriesCounts) PostDeletion(deleted map[chunks.HeadSeriesRef]labels.Labels) {
	for _, series := range deleted {
		c.add(series, -1)
	}
}

// refusal says why a device may not have another series, or is empty.
func (c *seriesCounts) refusal(device string, series labels.Labels, o *Options) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch own := c.byDevice[device] + weight(series); {
	case own > o.MaxDeviceSeries:
		return fmt.Sprintf("the device has more than %d series: have it send fewer, or raise the bridge's --max-device-series", o.MaxDeviceSeries)
	case own > guaranteedSeries && c.total+weight(series) > o.MaxSeries:
		return fmt.Sprintf("the fleet has more than %d series: have devices send fewer, or raise the bridge's --max-series", o.MaxSeries)
	}
	return ""
}
