package hw

import "github.com/outvane/outvane/topics"

// `load`, from `/proc/loadavg`.
func init() { register[loadCollector]("load", eachSample) }

type loadCollector struct{}

func (loadCollector) read(h *host, s *snapshot) error {
	path, buf := h.procPath("loadavg"), make([]byte, 128)
	data, err := h.files.readHead(path, buf)
	if err != nil {
		return err
	}
	var avg [3]float64
	for i := range avg {
		var ok bool
		if avg[i], data, ok = decimal(data); !ok {
			return malformedError(path)
		}
	}
	s.Load = &topics.Load{Avg1: round(avg[0], 2), Avg5: round(avg[1], 2), Avg15: round(avg[2], 2)}
	return nil
}
