package hw

import (
	"errors"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The bits of the firmware's flags that give the present state. The next bit, the soft temperature limit, is left out:
// a Pi 3B+ sets it from 60 °C, in normal use. The higher bits say what has happened since boot.
const (
	piUnderVoltage = 1 << iota
	piFrequencyCapped
	piThrottled
)

// `underVoltage` and `throttled`, from the firmware's mailbox, `/dev/vcio`, which only Raspberry Pi's own kernels have,
// and from the voltage alarm, which mainline kernels have too.
func init() { register[raspberryPiFinder]("Raspberry Pi", 30*time.Second) }

type raspberryPiFinder struct{}

// read does not use get_throttled in /sys, since each read of it makes the kernel log a stack trace.
func (raspberryPiFinder) read(h *host, s *snapshot) error {
	if path := filepath.Join(h.rootDir, "dev/vcio"); unix.Access(path, unix.R_OK) == nil {
		s.add("Raspberry Pi firmware", piFlagsCollector{path})
	}
	for _, dir := range entries(h.sysPath("class/hwmon"), "hwmon*") {
		if alarm := dir + "/in0_lcrit_alarm"; exists(alarm) && h.files.text(dir+"/name") == "rpi_volt" {
			s.add("Raspberry Pi voltage", piAlarmCollector{alarm})
		}
	}
	return nil
}

// A piMessage asks the firmware for one property of one word, and then holds the answer.
type piMessage struct{ size, status, tag, valueSize, tagStatus, value, end uint32 }

const (
	piGetThrottled = 0x00030046
	piAnswered     = 1 << 31
)

func askPiFirmware(path string, m *piMessage) error {
	const mailboxProperty = 3<<30 | unsafe.Sizeof(uintptr(0))<<16 | 100<<8 // _IOWR(100, 0, char *)
	_, err := ioctl(path, mailboxProperty, unsafe.Pointer(m))
	return err
}

type piFlagsCollector struct{ path string }

func (p piFlagsCollector) read(h *host, s *snapshot) error {
	// A value of zero clears none of the flags that the kernel's driver and vcgencmd go by.
	m := piMessage{size: uint32(unsafe.Sizeof(piMessage{})), tag: piGetThrottled, valueSize: 4}
	switch err := h.piFirmware(p.path, &m); {
	case errors.Is(err, unix.EPERM): // a container that sees the device, and may not use it
		return nil
	case err != nil:
		return err
	case m.status != piAnswered || m.tagStatus&piAnswered == 0:
		return errors.New("the firmware does not say whether it throttles")
	}
	s.UnderVoltage = new(m.value&piUnderVoltage != 0)
	s.Throttled = new(m.value&(piFrequencyCapped|piThrottled) != 0)
	return nil
}

type piAlarmCollector struct{ path string }

func (p piAlarmCollector) read(h *host, s *snapshot) error {
	alarm, err := h.files.number(p.path, 10)
	if err != nil {
		return err
	}
	s.voltageAlarm = new(alarm != 0)
	return nil
}

// applyVoltageAlarm reports under-voltage if either the flags or the alarm does. The alarm also catches dips that are already over.
func (s *snapshot) applyVoltageAlarm() {
	if s.voltageAlarm != nil && (*s.voltageAlarm || s.UnderVoltage == nil) {
		s.UnderVoltage = s.voltageAlarm
	}
}
