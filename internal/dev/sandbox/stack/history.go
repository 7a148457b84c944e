package stack

import "github.com/outvane/outvane/internal/dev/sandbox"

// A Store is a bridge with its built-in store, or a receiver of remote write.
type Store interface {
	Query(promql string) ([]sandbox.Series, error)
}

// History returns what a store holds of a device: a point for each sample,
// whose value is its seq, and the number of events.
func (s *Stack) History(p Store, device string) (samples []sandbox.Point, events int) {
	s.T.Helper()
	points := func(metric string) (all []sandbox.Point) {
		series, err := p.Query(metric + `{device="` + device + `"}[1d]`)
		if err != nil {
			s.T.Fatalf("querying history: %v", err)
		}
		for _, one := range series {
			all = append(all, one.Points...)
		}
		return all
	}
	return points("outvane_device_sample_sequence"), len(points("outvane_device_event_timestamp_seconds"))
}
