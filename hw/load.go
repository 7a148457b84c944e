package hw

import "github.com/outvane/outvane/topics"

func loadProbe(h *host) probe {
	path, buf := h.proc("loadavg"), make([]byte, 128)
	return func() (result, error) {
		data, err := h.files.head(path, buf)
		if err != nil {
			return nil, err
		}
		var avg [3]float64
		for i := range avg {
			var ok bool
			if avg[i], data, ok = decimal(data); !ok {
				return nil, malformed(path)
			}
		}
		load := &topics.Load{Avg1: round(avg[0], 2), Avg5: round(avg[1], 2), Avg15: round(avg[2], 2)}
		return func(s *snapshot) { s.Load = load }, nil
	}
}
