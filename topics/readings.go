package topics

//go:generate go run ../internal/dev/devicegen

// Readings are a device's hardware at one moment. Rates and percentages of
// time cover the span since the reading before.
//
// This is the table of readings. The tag gauge or counter names a value's series, and label marks the field
// that names an item of a list. The comment is the series' help, and the text in the schema and the manual.
// A number is not negative unless its name ends in Celsius, DBm or DB, and a Percent is stored as a ratio.
type Readings struct {
	UptimeSeconds     *float64      `json:"uptimeSeconds,omitempty" gauge:"uptime_seconds"` // Time since the device booted.
	CPU               *CPU          `json:"cpu,omitempty"`
	Load              *Load         `json:"load,omitempty"`
	Memory            *Memory       `json:"memory,omitempty"` // What is not available is in use.
	Swap              *Swap         `json:"swap,omitempty"`
	PIDs              *PIDs         `json:"pids,omitempty"`
	Filesystems       []Filesystem  `json:"filesystems,omitempty"`  // Space that is reserved for root is neither used nor available.
	ListedMounts      []ListedMount `json:"listedMounts,omitempty"` // The mounts that the config names, except the root.
	Disks             []Disk        `json:"disks,omitempty"`
	Wear              []Wear        `json:"wear,omitempty"`
	Networks          []Network     `json:"networks,omitempty"`
	Radios            []Radio       `json:"radios,omitempty"`
	Temperatures      []Temperature `json:"temperatures,omitempty"`
	GPUs              []GPU         `json:"gpus,omitempty"`
	Units             []Unit        `json:"units,omitempty"`
	Containers        []Container   `json:"containers,omitempty"`
	UnderVoltage      *bool         `json:"underVoltage,omitempty" gauge:"under_voltage"`           // True while the supply voltage is too low.
	Throttled         *bool         `json:"throttled,omitempty" gauge:"throttled"`                  // True while the CPU is throttled.
	ClockSynchronized *bool         `json:"clockSynchronized,omitempty" gauge:"clock_synchronized"` // True while the clock is synchronized.
	GPUFault          string        `json:"gpuFault,omitempty"`                                     // Why the GPU driver as a whole does not answer.
	SourcesUp         *int64        `json:"sourcesUp,omitempty" gauge:"sources_up"`                 // Sources of readings that work.
	Sources           []Source      `json:"sources,omitempty"`                                      // Only the sources that fail. Each is listed once more when it recovers.
}

// Source is the health of one source of readings, such as a file system or a sensor.
type Source struct {
	Name  string `json:"name" label:"source"`  // The source's name.
	Up    bool   `json:"up" gauge:"source_up"` // True when the source has recovered from failing or hanging.
	Error string `json:"error,omitempty"`      // Why the source fails.
}

// CPU is the share of all cores' time, from 0 to 100.
type CPU struct {
	UsagePercent  float64 `json:"usagePercent" gauge:"cpu_usage_ratio"`   // Share of all cores' time in use.
	IOWaitPercent float64 `json:"iowaitPercent" gauge:"cpu_iowait_ratio"` // Share of all cores' time spent waiting for I/O.
}

// Load is the kernel's load average.
type Load struct {
	Avg1  float64 `json:"avg1" gauge:"load1"`   // Load average over 1 minute.
	Avg5  float64 `json:"avg5" gauge:"load5"`   // Load average over 5 minutes.
	Avg15 float64 `json:"avg15" gauge:"load15"` // Load average over 15 minutes.
}

// Memory is the system's RAM.
type Memory struct {
	TotalBytes     int64 `json:"totalBytes" gauge:"memory_total_bytes"`         // Size of the RAM.
	AvailableBytes int64 `json:"availableBytes" gauge:"memory_available_bytes"` // RAM that programs can still take.
}

// Swap is the system's swap space.
type Swap struct {
	TotalBytes int64 `json:"totalBytes" gauge:"swap_total_bytes"` // Size of the swap space.
	UsedBytes  int64 `json:"usedBytes" gauge:"swap_used_bytes"`   // Swap space in use.
}

// PIDs counts processes and threads against the kernel's limit.
type PIDs struct {
	Used  int64 `json:"used" gauge:"pids_used"`   // Processes and threads.
	Limit int64 `json:"limit" gauge:"pids_limit"` // The kernel's limit on processes and threads.
}

// Filesystem is one mounted file system.
type Filesystem struct {
	Mount          string  `json:"mount" label:"mount"`                               // Where the file system is mounted.
	TotalBytes     int64   `json:"totalBytes" gauge:"filesystem_total_bytes"`         // Size of the file system.
	UsedBytes      int64   `json:"usedBytes" gauge:"filesystem_used_bytes"`           // Space in use.
	AvailableBytes int64   `json:"availableBytes" gauge:"filesystem_available_bytes"` // Free space, less what is reserved for root.
	Inodes         *Inodes `json:"inodes,omitempty"`
	ReadOnly       bool    `json:"readOnly,omitempty" gauge:"filesystem_read_only"` // True while the file system is read-only.
}

// Inodes are absent where a file system has no fixed number of them.
type Inodes struct {
	Total int64 `json:"total" gauge:"filesystem_inodes"`     // Inodes in all.
	Free  int64 `json:"free" gauge:"filesystem_inodes_free"` // Free inodes.
}

// ListedMount is a mount that is meant to be there.
type ListedMount struct {
	Mount   string `json:"mount" label:"mount"`     // The path that the config names.
	Mounted bool   `json:"mounted" gauge:"mounted"` // True while a file system is mounted there.
}

// Wear is how worn one flash disk is.
type Wear struct {
	Disk                 string   `json:"disk" label:"disk"`                                                          // As in disks.
	WrittenBytes         int64    `json:"writtenBytes" counter:"disk_written_bytes_total"`                            // Written to the disk since the device booted.
	LifetimeWrittenBytes *int64   `json:"lifetimeWrittenBytes,omitempty" counter:"disk_lifetime_written_bytes_total"` // Written to the disk since it was made.
	LifeUsedPercent      *float64 `json:"lifeUsedPercent,omitempty" gauge:"disk_life_used_ratio"`                     // Share of its rated life that the disk has used, at least.
	SparePercent         *float64 `json:"sparePercent,omitempty" gauge:"disk_spare_ratio"`                            // Share of the disk's spare blocks that is left.
	Failing              *bool    `json:"failing,omitempty" gauge:"disk_failing"`                                     // True while the disk warns that it is near its end.
	Warning              string   `json:"warning,omitempty"`                                                          // What the disk warns of.
}

// Disk is the traffic of one block device.
type Disk struct {
	Name                string  `json:"name" label:"disk"`                                       // The block device's name, or its family and serial number if there are several.
	ReadBytesPerSecond  float64 `json:"readBytesPerSecond" gauge:"disk_read_bytes_per_second"`   // Rate of reading.
	WriteBytesPerSecond float64 `json:"writeBytesPerSecond" gauge:"disk_write_bytes_per_second"` // Rate of writing.
	BusyPercent         float64 `json:"busyPercent" gauge:"disk_busy_ratio"`                     // Share of the time with I/O in progress.
}

// Network is the traffic of one interface.
type Network struct {
	Name                   string  `json:"name" label:"interface"`                                           // The interface's name.
	ReceiveBytesPerSecond  float64 `json:"receiveBytesPerSecond" gauge:"network_receive_bytes_per_second"`   // Rate of receiving.
	TransmitBytesPerSecond float64 `json:"transmitBytesPerSecond" gauge:"network_transmit_bytes_per_second"` // Rate of sending.
	ErrorsPerSecond        float64 `json:"errorsPerSecond" gauge:"network_errors_per_second"`                // Rate of errors.
	Link                   *bool   `json:"link,omitempty" gauge:"network_carries_link"`                      // True while the interface carries the link to the broker. Absent for one that never has.
}

// Radio is the signal of one Wi-Fi interface or cellular modem.
type Radio struct {
	Interface      string   `json:"interface" label:"interface"`                          // The interface's name, or else a modem's control port.
	Technology     string   `json:"technology,omitempty"`                                 // One of wifi, gsm, umts, cdma, evdo, lte, lte-m, nb-iot and 5g.
	Operator       string   `json:"operator,omitempty"`                                   // The cellular network's name.
	Connected      bool     `json:"connected" gauge:"radio_connected"`                    // True while the radio is connected to its network.
	QualityPercent *float64 `json:"qualityPercent,omitempty" gauge:"radio_quality_ratio"` // Quality of the signal, on the driver's own scale.
	SignalDBm      *float64 `json:"signalDbm,omitempty" gauge:"radio_signal_dbm"`         // Strength of the received signal (RSSI).
	RSRPDBm        *float64 `json:"rsrpDbm,omitempty" gauge:"radio_rsrp_dbm"`             // Power of the reference signal, on LTE and 5G.
	RSRQDB         *float64 `json:"rsrqDb,omitempty" gauge:"radio_rsrq_db"`               // Quality of the reference signal, on LTE and 5G.
	SNRDB          *float64 `json:"snrDb,omitempty" gauge:"radio_snr_db"`                 // Ratio of signal to noise, on LTE and 5G.
}

// Temperature is one sensor.
type Temperature struct {
	Sensor          string   `json:"sensor" label:"sensor"`                                          // The sensor's name, which is unique on its device.
	Celsius         float64  `json:"celsius" gauge:"temperature_celsius"`                            // Temperature of the sensor.
	CriticalCelsius *float64 `json:"criticalCelsius,omitempty" gauge:"temperature_critical_celsius"` // The temperature that the hardware calls critical.
}

// GPU is the reading of the GPU that a [GPUInfo] with the same UUID describes.
type GPU struct {
	UUID                 string   `json:"uuid" label:"gpu"`                                                          // As in the state's inventory.
	UsagePercent         *float64 `json:"usagePercent,omitempty" gauge:"gpu_usage_ratio"`                            // Share of the time that the GPU was busy.
	MemoryTotalBytes     *int64   `json:"memoryTotalBytes,omitempty" gauge:"gpu_memory_total_bytes"`                 // Size of the GPU's memory.
	MemoryUsedBytes      *int64   `json:"memoryUsedBytes,omitempty" gauge:"gpu_memory_used_bytes"`                   // GPU memory in use.
	ReservedCountsAsUsed *bool    `json:"reservedCountsAsUsed,omitempty" gauge:"gpu_memory_reserved_counts_as_used"` // True where the driver is too old to leave what it reserves out of the memory in use.
	Celsius              *float64 `json:"celsius,omitempty" gauge:"gpu_temperature_celsius"`                         // Temperature of the GPU.
	PowerWatts           *float64 `json:"powerWatts,omitempty" gauge:"gpu_power_watts"`                              // Power that the GPU draws.
	ClockHertz           *int64   `json:"clockHertz,omitempty" gauge:"gpu_clock_hertz"`                              // Clock rate of the GPU's cores.
	MemoryClockHertz     *int64   `json:"memoryClockHertz,omitempty" gauge:"gpu_memory_clock_hertz"`                 // Clock rate of the GPU's memory.
	ThrottleReasons      []string `json:"throttleReasons,omitempty"`                                                 // Why the GPU is throttled.
	CorrectedECCErrors   *int64   `json:"correctedEccErrors,omitempty" counter:"gpu_ecc_corrected_errors_total"`     // Memory errors that were corrected.
	UncorrectedECCErrors *int64   `json:"uncorrectedEccErrors,omitempty" counter:"gpu_ecc_uncorrected_errors_total"` // Memory errors that were not corrected.
	Fault                string   `json:"fault,omitempty"`                                                           // Why the GPU does not answer.
}
