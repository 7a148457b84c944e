package hw

import "math"

func uptimeProbe(h *host) probe {
	path, buf := h.proc("uptime"), make([]byte, 64)
	return func() (result, error) {
		data, err := h.files.head(path, buf)
		if err != nil {
			return nil, err
		}
		seconds, _, ok := decimal(data)
		if !ok {
			return nil, malformed(path)
		}
		return func(s *snapshot) { s.UptimeSeconds = new(math.Floor(seconds)) }, nil
	}
}
