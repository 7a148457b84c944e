package hw

import (
	"bytes"
	"time"

	"github.com/outvane/outvane/topics"
)

// `pids`, from `/proc/loadavg`, `pid_max` and `threads-max`: all threads, against the lower limit, as the kubelet counts.
// The limits are read every minute.
func init() { register[pidsCollector]("pids", eachSample) }

type pidsCollector struct {
	limit   int64
	limitAt time.Time // when it is next read
}

func (p *pidsCollector) read(h *host, s *snapshot) error {
	path, buf := h.proc("loadavg"), make([]byte, 128)
	data, err := h.files.head(path, buf)
	if err != nil {
		return err
	}
	_, data, _ = bytes.Cut(data, []byte("/")) // runnable/existing
	var used [1]uint64
	if !counters(data, used[:]) {
		return malformed(path)
	}
	if now := h.now(); !now.Before(p.limitAt) {
		if p.limit, err = pidLimit(h); err != nil {
			return err
		}
		p.limitAt = now.Add(time.Minute)
	}
	s.PIDs = &topics.PIDs{Used: signed(used[0]), Limit: p.limit}
	return nil
}

func pidLimit(h *host) (int64, error) {
	pidMax := h.proc("sys/kernel/pid_max")
	limit, err := h.files.number(pidMax, 10)
	if err != nil {
		return 0, err
	}
	if limit <= 0 {
		return 0, malformed(pidMax)
	}
	if threads, err := h.files.number(h.proc("sys/kernel/threads-max"), 10); err == nil && threads > 0 {
		limit = min(limit, threads)
	}
	return limit, nil
}
