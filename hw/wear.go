package hw

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

// `wear`, for each flash disk: bytes written from `/sys/block`, an eMMC's life from `/sys`, and an NVMe drive's from its SMART log, once an hour.
func init() { register[wearCollector]("wear", time.Minute) }

// drivesRefresh is how often the list of drives is made anew.
const drivesRefresh = 5 * time.Minute

type wearCollector struct {
	refreshAt time.Time
	drives    []labelledDrive
	logs      map[string]nvmeReading // by the drive's name in the sample
}

func (p *wearCollector) read(h *host, s *snapshot) (err error) {
	if now := h.now(); !now.Before(p.refreshAt) {
		p.refreshAt, p.drives = now.Add(drivesRefresh), flashDrives(h)
	}
	logs := map[string]nvmeReading{}
	for _, d := range p.drives {
		w := topics.Wear{Disk: d.label}
		var n [7]uint64
		if !parseUints([]byte(h.files.text(d.dir+"/stat")), n[:]) { // the drive has been removed
			continue
		}
		w.WrittenBytes = toInt64(n[6] * sectorBytes)
		switch driveFamily(d.Name) {
		case "mmcblk":
			readEMMCLife(h, d.dir+"/device", &w)
		case "nvme":
			log := p.logs[d.label].refreshed(h, d.Name)
			log.fill(&w)
			logs[d.label], err = log, errors.Join(err, log.err)
		}
		s.Wear = append(s.Wear, w)
	}
	p.logs, s.Wear = logs, sorted(s.Wear, func(w topics.Wear) string { return w.Disk })
	return err
}

func flashDrives(h *host) []labelledDrive {
	return slices.DeleteFunc(labelledDrives(h), func(d labelledDrive) bool {
		family := driveFamily(d.Name)
		return family == "" || family == "sd" && h.files.text(d.dir+"/queue/rotational") != "0"
	})
}

// readEMMCLife takes JEDEC's two estimates, for the chip's two kinds of memory. Each counts from 1, for
// up to a tenth of the life, to 11, for all of it. Zero is "not defined", and an SD card has no such files.
func readEMMCLife(h *host, device string, w *topics.Wear) {
	var step uint64
	for estimate := range strings.FieldsSeq(h.files.text(filepath.Join(device, "life_time"))) {
		if n, err := strconv.ParseUint(estimate, 0, 8); err == nil && n <= 11 {
			step = max(step, n)
		}
	}
	if step > 0 {
		w.LifeUsedPercent = new(float64(step-1) * 10)
	}
	switch strings.TrimPrefix(h.files.text(filepath.Join(device, "pre_eol_info")), "0x") {
	case "01":
		w.Failing = new(false)
	case "02":
		w.Failing, w.Warning = new(true), "80% of its reserved blocks are used"
	case "03":
		w.Failing, w.Warning = new(true), "90% of its reserved blocks are used"
	}
}
