package topics

// Readings are a device's hardware at one moment. Rates and percentages of
// time cover the span since the reading before.
type Readings struct {
	UptimeSeconds     *float64      `json:"uptimeSeconds,omitempty"`
	CPU               *CPU          `json:"cpu,omitempty"`
	Load              *Load         `json:"load,omitempty"`
	Memory            *Memory       `json:"memory,omitempty"`
	Swap              *Swap         `json:"swap,omitempty"`
	PIDs              *PIDs         `json:"pids,omitempty"`
	Filesystems       []Filesystem  `json:"filesystems,omitempty"`
	Disks             []Disk        `json:"disks,omitempty"`
	Networks          []Network     `json:"networks,omitempty"`
	Temperatures      []Temperature `json:"temperatures,omitempty"`
	GPUs              []GPU         `json:"gpus,omitempty"`
	UnderVoltage      *bool         `json:"underVoltage,omitempty"`
	Throttled         *bool         `json:"throttled,omitempty"`
	ClockSynchronized *bool         `json:"clockSynchronized,omitempty"`
	// GPUFault says why the GPU driver as a whole does not answer.
	GPUFault string `json:"gpuFault,omitempty"`
}

// CPU is the share of all cores' time, from 0 to 100.
type CPU struct {
	UsagePercent  float64 `json:"usagePercent"`
	IOWaitPercent float64 `json:"iowaitPercent"`
}

// Load is the kernel's load average over 1, 5 and 15 minutes.
type Load struct {
	Avg1  float64 `json:"avg1"`
	Avg5  float64 `json:"avg5"`
	Avg15 float64 `json:"avg15"`
}

// Memory is the system's RAM. What is not available is in use.
type Memory struct {
	TotalBytes     int64 `json:"totalBytes"`
	AvailableBytes int64 `json:"availableBytes"`
}

// Swap is the system's swap space.
type Swap struct {
	TotalBytes int64 `json:"totalBytes"`
	UsedBytes  int64 `json:"usedBytes"`
}

// PIDs counts processes and threads against the kernel's limit.
type PIDs struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// Filesystem is one mounted file system. Space that is reserved for root is
// neither used nor available.
type Filesystem struct {
	Mount          string  `json:"mount"`
	TotalBytes     int64   `json:"totalBytes"`
	UsedBytes      int64   `json:"usedBytes"`
	AvailableBytes int64   `json:"availableBytes"`
	Inodes         *Inodes `json:"inodes,omitempty"`
	ReadOnly       bool    `json:"readOnly,omitempty"`
}

// Inodes are absent where a file system has no fixed number of them.
type Inodes struct {
	Total int64 `json:"total"`
	Free  int64 `json:"free"`
}

// Disk is the traffic of one block device.
type Disk struct {
	Name                string  `json:"name"`
	ReadBytesPerSecond  float64 `json:"readBytesPerSecond"`
	WriteBytesPerSecond float64 `json:"writeBytesPerSecond"`
	BusyPercent         float64 `json:"busyPercent"`
}

// Network is the traffic of one interface.
type Network struct {
	Name                   string  `json:"name"`
	ReceiveBytesPerSecond  float64 `json:"receiveBytesPerSecond"`
	TransmitBytesPerSecond float64 `json:"transmitBytesPerSecond"`
	ErrorsPerSecond        float64 `json:"errorsPerSecond"`
}

// Temperature is one sensor, whose name is unique on its device.
type Temperature struct {
	Sensor          string   `json:"sensor"`
	Celsius         float64  `json:"celsius"`
	CriticalCelsius *float64 `json:"criticalCelsius,omitempty"`
}

// GPU is the reading of the GPU that a [GPUInfo] with the same UUID describes.
type GPU struct {
	UUID                 string   `json:"uuid"`
	UsagePercent         *float64 `json:"usagePercent,omitempty"`
	MemoryTotalBytes     *int64   `json:"memoryTotalBytes,omitempty"`
	MemoryUsedBytes      *int64   `json:"memoryUsedBytes,omitempty"`
	Celsius              *float64 `json:"celsius,omitempty"`
	PowerWatts           *float64 `json:"powerWatts,omitempty"`
	ClockHertz           *int64   `json:"clockHertz,omitempty"`
	MemoryClockHertz     *int64   `json:"memoryClockHertz,omitempty"`
	ThrottleReasons      []string `json:"throttleReasons,omitempty"`
	CorrectedECCErrors   *int64   `json:"correctedEccErrors,omitempty"`
	UncorrectedECCErrors *int64   `json:"uncorrectedEccErrors,omitempty"`
	// Fault says why the GPU does not answer.
	Fault string `json:"fault,omitempty"`
}
