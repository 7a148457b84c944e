package topics

import (
	"time"

	"github.com/outvane/outvane/internal/input"
)

// Default limits. The agent and the bridge have a setting for each.
const (
	MaxMessageBytes  = 256 << 10 // one MQTT payload
	MaxUnpackedBytes = 4 << 20   // one backlog batch, unpacked
	MaxReportBytes   = 64 << 10  // one report's body
	MaxReportDepth   = 32        // nesting within a report
	MaxReports       = 256       // reports that one device holds
)

// Fixed limits.
const (
	// MaxClockSkew is how far a live record's time may be from the bridge's.
	MaxClockSkew = 10 * time.Second
	// MaxLiveAge is how old a live record may be when it arrives, beyond its [Stamp.DelayMillis].
	MaxLiveAge = MaxClockSkew * 8 / 10
	// MaxDelay bounds [Stamp.DelayMillis].
	MaxDelay = 5 * time.Minute
	// MaxBatches is how many backlog batches a device may have unanswered.
	MaxBatches = 16
	// MaxTextBytes bounds each piece of free text, such as a condition's message, to 1 KiB.
	MaxTextBytes = input.MaxTextBytes
	// MaxItems bounds each list and map in a state or a sample.
	MaxItems = 128
	// MaxReportValues bounds the reported metrics and counters in a sample.
	MaxReportValues = 256
	// MaxScrapes bounds a device's targets, and MaxScrapedSeries the series of each.
	MaxScrapes       = 16
	MaxScrapedSeries = 2000
	// MaxScrapedLabels bounds the labels of one metric, and MaxScrapedNameBytes the name of either.
	// With its name and the three labels that Outvane adds, a series then has the 30 labels that VictoriaMetrics and Mimir allow by default.
	MaxScrapedLabels    = 26
	MaxScrapedNameBytes = 256
	// MaxSampleBytes is the size of a sample above which the agent leaves out some of its [Programs].
	MaxSampleBytes = 128 << 10
	// MinHeartbeat and MaxHeartbeat bound the period that a device may declare.
	MinHeartbeat = 50 * time.Millisecond
	MaxHeartbeat = 24 * time.Hour
)
