package hw

import (
	"bytes"

	"github.com/outvane/outvane/topics"
)

// pidsProbe counts as the kubelet does: every thread, against the lower of two limits.
func pidsProbe(h *host) probe {
	path, buf := h.proc("loadavg"), make([]byte, 128)
	pidMax, threadsMax := h.proc("sys/kernel/pid_max"), h.proc("sys/kernel/threads-max")
	return func() (result, error) {
		data, err := h.files.head(path, buf)
		if err != nil {
			return nil, err
		}
		_, data, _ = bytes.Cut(data, []byte("/")) // runnable/existing
		var used [1]uint64
		if !counters(data, used[:]) {
			return nil, malformed(path)
		}
		limit, err := h.files.number(pidMax, 10)
		if err != nil {
			return nil, err
		}
		if limit <= 0 {
			return nil, malformed(pidMax)
		}
		if threads, err := h.files.number(threadsMax, 10); err == nil && threads > 0 {
			limit = min(limit, threads)
		}
		pids := &topics.PIDs{Used: signed(used[0]), Limit: limit}
		return func(s *snapshot) { s.PIDs = pids }, nil
	}
}
