// Package columns packs lines of text that differ mostly in their numbers, and gives them back byte for byte.
// A line is a template with a hole for each number, and the values that fill one hole are a column.
//
// docs/reference/columns.md specifies the format, which never changes.
package columns

import "strings"

const (
	// magicByte is the first byte. No gzip file, and no UTF-8, starts with it.
	magicByte   = 0xC1
	headerBytes = 9 // magicByte, and the text's length and CRC-32

	// JSON has neither of these bytes.
	numberHole = 0x01
	timeHole   = 0x02

	// maxTemplatesAndHoles bounds the templates and their holes, together, and so the memory that a reader needs.
	maxTemplatesAndHoles = 1 << 16
	maxDecimals          = 18
	maxMillis            = 253402300799999 // the end of the year 9999
)

// Is reports whether a payload claims to be in columns.
func Is(payload []byte) bool { return len(payload) > 0 && payload[0] == magicByte }

// A rule predicts a value of a series from those before it.
type rule uint8

const (
	constant rule = iota // the value before
	level                // base
	step                 // the value before, plus base
	mirror               // as step, less the change in the previous hole: free space falls as used space grows
)

// A series is whole numbers. Each but the first is its prediction, plus a multiple of unit.
type series struct {
	last, base, unit int64
	rule             rule
	lowBits          uint8 // how many low bits of each multiple are written raw
}

func (s *series) predict(change int64) int64 {
	switch s.rule {
	case level:
		return s.base
	case step:
		return s.last + s.base
	case mirror:
		return s.last + s.base - change
	}
	return s.last
}

// dictionary presets DEFLATE's window. A field that it lacks only costs its name once in each batch.
func dictionary() []byte {
	return []byte(strings.NewReplacer("\n", "", "#", "\x01", "@", "\x02").Replace(dictionaryText))
}

const dictionaryText = `
"timeEstimated":true,"delayMillis":#,"event":"ConditionChanged","message":"","condition":{"type":"","status":false,"reason":"
"units":[{"name":".service","state":"running","restarts":#,"oomKills":#,"lastExitCode":#,"lastExitUnixSeconds":#,"cpuCores":#,"memoryBytes":#}],
"containers":[{"name":"","state":"running","image":"
"sources":[{"name":"","up":false,"error":"","resourcesUsed":{"nvidia.com/gpu":#},"unknownConditions":["
"reports":[{"object":"edgeservice.outvane.dev/default/","source":"default","metrics":{"":#},"counters":{"":#},"tally":{"id":"","last":{"
"peaks":[{"metric":"","value":#,"ageMillis":#}]}],"reportValuesOmitted":#,
"scrapes":[{"job":"","up":true,"ageMillis":#,"metrics":{"":{"labels":["le"],"series":[["+Inf","#"]]},"_seconds_total":{"series":[["#"]]}}}],
"gpus":[{"uuid":"GPU-","usagePercent":#,"memoryTotalBytes":#,"memoryUsedBytes":#,"celsius":#,"powerWatts":#,"clockHertz":#,"memoryClockHertz":#,
"throttleReasons":["","correctedEccErrors":#,"uncorrectedEccErrors":#}],
"radios":[{"interface":"wwan0","technology":"lte","operator":"","connected":true,"qualityPercent":#,"signalDbm":#,"rsrpDbm":#,"rsrqDb":#,"snrDb":#}],
"listedMounts":[{"mount":"/","mounted":true}],"readOnly":true},{"mount":"/boot/firmware",
"wear":[{"disk":"mmcblk0","writtenBytes":#,"lifetimeWrittenBytes":#,"lifeUsedPercent":#,"sparePercent":#,"failing":false}],
"temperatures":[{"sensor":"cpu-thermal","celsius":#,"criticalCelsius":#}],"underVoltage":false,"throttled":false,"clockSynchronized":false,
"conditions":["Ready","MemoryPressure","DiskPressure","BufferPressure","ClockUnsynchronized"],"linkBytesToday":#,
"swap":{"totalBytes":#,"usedBytes":#},"droppedBy":{"bufferFull":#},"reports":"","assignments":"
{"runId":"","seq":#,"time":"@","bootId":"","monotonicMillis":#,"uptimeSeconds":#,"cpu":{"usagePercent":#,"iowaitPercent":#},
"load":{"avg1":#,"avg5":#,"avg15":#},"memory":{"totalBytes":#,"availableBytes":#},"pids":{"used":#,"limit":#},
"filesystems":[{"mount":"/","totalBytes":#,"usedBytes":#,"availableBytes":#,"inodes":{"total":#,"free":#}}],
"disks":[{"name":"","readBytesPerSecond":#,"writeBytesPerSecond":#,"busyPercent":#}],
"networks":[{"name":"eth0","receiveBytesPerSecond":#,"transmitBytesPerSecond":#,"errorsPerSecond":#,"link":true}],
"clockSynchronized":true,"sourcesUp":#,"conditions":["Ready"],"linkBytesToday":#,
"buffer":{"produced":#,"acked":#,"pending":#,"dropped":#},"digests":{"state":"
`
