package hw

import (
	"bytes"

	"github.com/outvane/outvane/topics"
)

// `pids`, from `/proc/loadavg`, `pid_max` and `threads-max`: all threads, against the lower limit, as the kubelet counts.
func init() { register[pidsCollector]("pids", eachSample) }

type pidsCollector struct{}

func (pidsCollector) read(h *host, s *snapshot) error {
	path, buf := h.proc("loadavg"), make([]byte, 128)
	pidMax, threadsMax := h.proc("sys/kernel/pid_max"), h.proc("sys/kernel/threads-max")
	data, err := h.files.head(path, buf)
	if err != nil {
		return err
	}
	_, data, _ = bytes.Cut(data, []byte("/")) // runnable/existing
	var used [1]uint64
	if !counters(data, used[:]) {
		return malformed(path)
	}
	limit, err := h.files.number(pidMax, 10)
	if err != nil {
		return err
	}
	if limit <= 0 {
		return malformed(pidMax)
	}
	if threads, err := h.files.number(threadsMax, 10); err == nil && threads > 0 {
		limit = min(limit, threads)
	}
	s.PIDs = &topics.PIDs{Used: signed(used[0]), Limit: limit}
	return nil
}
