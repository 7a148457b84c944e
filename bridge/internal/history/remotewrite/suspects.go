package remotewrite

import (
	"sync"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// suspects are the devices whose last record was refused, as at a series limit.
// Their records go in separate requests, so that the search for refused ones does not hold up other devices.
type suspects struct {
	mu      sync.Mutex
	answers map[string]answer
}

func (s *suspects) last(device string) (a answer, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, found = s.answers[device]
	return a, found
}

// note updates the suspects from items that have their answers. Each device's items must be in order of time.
func (s *suspects) note(items []*item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, it := range items {
		switch result := it.answer.result(); {
		case result.Outcome == history.Stored:
			delete(s.answers, it.Device)
		case result.Refused == topics.RefusedRecords:
			s.answers[it.Device] = it.answer
		}
	}
}
