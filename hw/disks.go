package hw

import (
	"bytes"
	"iter"

	"github.com/outvane/outvane/topics"
)

const sectorBytes = 512 // in diskstats, whatever the device's own size

// `disks`, from `/proc/diskstats`: whole disks. No partitions, loop, RAM or device-mapper devices, nor disks never used.
func init() { register[disksCollector]("disks", eachSample) }

type disksCollector struct {
	buf    []byte
	rates  rates
	labels map[string]string // by the kernel's name
}

func (p *disksCollector) read(h *host, s *snapshot) error {
	var err error
	if p.buf, err = h.files.readAll(h.procPath("diskstats"), p.buf); err != nil {
		return err
	}
	p.rates.begin(h.now())
	for key, now := range diskTotals(p.buf) {
		name, rate, ok := p.rates.update(key, now)
		if !ok {
			delete(p.labels, string(key)) // another disk may have taken its name
			continue
		}
		s.Disks = append(s.Disks, topics.Disk{
			Name:                p.label(h, name),
			ReadBytesPerSecond:  round(rate[0]*sectorBytes, 0),
			WriteBytesPerSecond: round(rate[1]*sectorBytes, 0),
			BusyPercent:         percent(rate[2], 1000),
		})
	}
	return nil
}

// label returns a disk's name in samples. It lists the drives only when a disk is new.
func (p *disksCollector) label(h *host, name string) string {
	if p.labels[name] == "" {
		if p.labels == nil {
			p.labels = map[string]string{}
		}
		p.labels[name] = name
		for _, d := range labelledDrives(h) {
			p.labels[d.Name] = d.label
		}
	}
	return p.labels[name]
}

// diskTotals yields each whole disk's sectors read, sectors written and milliseconds busy.
func diskTotals(diskstats []byte) iter.Seq2[[]byte, totals] {
	return func(yield func([]byte, totals) bool) {
		var disk []byte // partitions follow their disk
		for line := range bytes.Lines(diskstats) {
			_, line = field(line) // major
			_, line = field(line) // minor
			name, line := field(line)
			if virtualDisk(name) || partitionOf(disk, name) {
				continue
			}
			disk = name
			var n [10]uint64
			if parseUints(line, n[:]) && !yield(name, totals{n[2], n[6], n[9]}) {
				return
			}
		}
	}
}

// virtualDisk reports whether a device is memory, or repeats another's traffic.
func virtualDisk(name []byte) bool {
	for _, prefix := range [...]string{"loop", "ram", "zram", "dm-"} {
		if bytes.HasPrefix(name, []byte(prefix)) {
			return true
		}
	}
	// The firmware areas of an eMMC chip.
	return bytes.Contains(name, []byte("boot")) || bytes.HasSuffix(name, []byte("rpmb"))
}

// partitionOf follows the kernel's naming: sda1 of sda, but nvme0n1p1 of nvme0n1.
func partitionOf(disk, name []byte) bool {
	number, ok := bytes.CutPrefix(name, disk)
	if !ok || len(disk) == 0 {
		return false
	}
	if last := disk[len(disk)-1]; '0' <= last && last <= '9' {
		number, ok = bytes.CutPrefix(number, []byte("p"))
	}
	var n [1]uint64
	return ok && parseUints(number, n[:])
}
