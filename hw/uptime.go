package hw

import "math"

// `uptimeSeconds`, from `/proc/uptime`.
func init() { register[uptimeCollector]("uptime", eachSample) }

type uptimeCollector struct{}

func (uptimeCollector) read(h *host, s *snapshot) error {
	path, buf := h.procPath("uptime"), make([]byte, 64)
	data, err := h.files.readHead(path, buf)
	if err != nil {
		return err
	}
	seconds, _, ok := decimal(data)
	if !ok {
		return malformedError(path)
	}
	s.UptimeSeconds = new(math.Floor(seconds))
	return nil
}
