package topics

import "time"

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
	// MaxTextBytes bounds each piece of free text, such as a condition's message.
	MaxTextBytes = 1024
	// MaxItems bounds each list and map in a state or a sample.
	MaxItems = 128
	// MinHeartbeat and MaxHeartbeat bound the period that a device may declare.
	MinHeartbeat = 50 * time.Millisecond
	MaxHeartbeat = 24 * time.Hour
)

// Plausible reports whether t could be a true time. Clocks that were never set start years earlier.
func Plausible(t time.Time) bool { return t.Year() >= 2020 }
