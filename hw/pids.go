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
	limit    int64
	limitDue time.Time // when it is next read
}

func (p *pidsCollector) read(h *host, s *snapshot) error {
	path, buf := h.procPath("loadavg"), make([]byte, 128)
	data, err := h.files.readHead(path, buf)
	if err != nil {
		return err
	}
	_, data, _ = bytes.Cut(data, []byte("/")) // runnable/existing
	var used [1]uint64
	if !parseUints(data, used[:]) {
		return malformedError(path)
	}
	if now := h.now(); !now.Before(p.limitDue) {
		if p.limit, err = pidLimit(h); err != nil {
			return err
		}
		p.limitDue = now.Add(time.Minute)
	}
	s.PIDs = &topics.PIDs{Used: toInt64(used[0]), Limit: p.limit}
	return nil
}

func pidLimit(h *host) (int64, error) {
	pidMax := h.procPath("sys/kernel/pid_max")
	limit, err := h.files.number(pidMax, 10)
	if err != nil {
		return 0, err
	}
	if limit <= 0 {
		return 0, malformedError(pidMax)
	}
	if threads, err := h.files.number(h.procPath("sys/kernel/threads-max"), 10); err == nil && threads > 0 {
		limit = min(limit, threads)
	}
	return limit, nil
}
