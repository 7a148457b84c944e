package stack

import "github.com/outvane/outvane/internal/dev/sandbox"

// History returns what Prometheus holds of a device: a point for each sample,
// whose value is its seq, and the number of events.
func (s *Stack) History(p *sandbox.Prometheus, device string) (samples []sandbox.Point, events int) {
	s.T.Helper()
	points := func(metric string) (all []sandbox.Point) {
		series, err := p.Query(metric + `{device="` + device + `"}[1d]`)
		if err != nil {
			s.T.Fatalf("querying Prometheus: %v", err)
		}
		for _, one := range series {
			all = append(all, one.Points...)
		}
		return all
	}
	return points("outvane_device_sample_sequence"), len(points("outvane_device_event_timestamp_seconds"))
}
