package hw

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"github.com/outvane/outvane/topics"
)

const (
	nvmeLogPeriod = time.Hour
	// nvmeRetryPeriod is the wait after a log could not be read. Root may save a copy meanwhile.
	nvmeRetryPeriod = 5 * time.Minute
	// savedLogAge is the greatest age at which a log that root has saved is used.
	savedLogAge = 24 * time.Hour
)

// An nvmeLog is the SMART / Health Information page of the NVMe specification.
type nvmeLog [512]byte

type nvmeReading struct {
	log  *nvmeLog // nil if it could not be read
	err  error
	next time.Time
}

// refreshed returns r, or a newer reading once one is due. The kernel gives the log only to a process
// with CAP_SYS_ADMIN, so any other agent reads the copy that [SaveRootReadings] makes.
func (r nvmeReading) refreshed(h *host, disk string) nvmeReading {
	now := h.now()
	if now.Before(r.next) {
		return r
	}
	log := new(nvmeLog)
	err := h.nvmeLog(filepath.Join(h.rootDir, "dev", disk), log)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		log, err = savedLog(filepath.Join(h.rootDir, RootReadingsDir, disk), now), nil
	}
	if err != nil || log == nil {
		return nvmeReading{err: err, next: now.Add(nvmeRetryPeriod)}
	}
	return nvmeReading{log: log, next: now.Add(nvmeLogPeriod)}
}

func savedLog(path string, now time.Time) *nvmeLog {
	info, err := os.Stat(path)
	if err != nil || now.Sub(info.ModTime()) > savedLogAge {
		return nil
	}
	data, _ := os.ReadFile(path)
	if len(data) != len(nvmeLog{}) {
		return nil
	}
	return (*nvmeLog)(data)
}

// The bits of the log's critical warning that concern the media. The bit for temperature is left to the sensors.
var nvmeWarnings = []struct {
	bit  byte
	text string
}{
	{1 << 0, "its spare blocks are running out"},
	{1 << 2, "errors have made it unreliable"},
	{1 << 3, "it has turned read-only"},
	{1 << 4, "its backup for a power loss has failed"},
}

func (r nvmeReading) fill(w *topics.Wear) {
	if r.log == nil {
		return
	}
	const dataUnitBytes = 512_000
	warning, spare, used, unitsWritten := r.log[0], r.log[3], r.log[5], binary.LittleEndian.Uint64(r.log[48:])
	w.LifeUsedPercent, w.SparePercent = new(float64(min(used, 100))), new(float64(min(spare, 100)))
	if unitsWritten > 0 && unitsWritten < math.MaxInt64/dataUnitBytes { // zero is "not reported"
		w.LifetimeWrittenBytes = new(int64(unitsWritten) * dataUnitBytes)
	}
	var texts []string
	for _, known := range nvmeWarnings {
		if warning&known.bit != 0 {
			texts = append(texts, known.text)
		}
	}
	w.Failing, w.Warning = new(len(texts) > 0), strings.Join(texts, ", and ")
}

// nvmeCommand is the kernel's struct nvme_passthru_cmd.
type nvmeCommand struct {
	opcode                uint8
	_                     [3]byte
	namespace             uint32
	_                     [2]uint64
	data                  uint64
	_, dataLength         uint32
	word10                uint32
	_                     [5]uint32
	timeoutMillis, result uint32
}

func askNVMeLog(path string, log *nvmeLog) error {
	const (
		adminCommand  = 3<<30 | unsafe.Sizeof(nvmeCommand{})<<16 | 'N'<<8 | 0x41 // _IOWR('N', 0x41, struct nvme_admin_cmd)
		getLogPage    = 0x02
		smartPage     = 0x02
		allNamespaces = 0xffffffff
		size          = uint32(len(log))
	)
	var pinner runtime.Pinner // the kernel is given its address as a number
	pinner.Pin(log)
	defer pinner.Unpin()
	command := nvmeCommand{
		opcode: getLogPage, namespace: allNamespaces, word10: (size/4-1)<<16 | smartPage,
		data: uint64(uintptr(unsafe.Pointer(log))), dataLength: size,
	}
	status, err := ioctl(path, adminCommand, unsafe.Pointer(&command))
	if err == nil && status != 0 {
		return fmt.Errorf("%s refuses to give its SMART log, with the status %#x", path, status)
	}
	return err
}
