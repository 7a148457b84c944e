package hw

import (
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// maxErrorBytes is short, since a failing source's error is in every sample.
const maxErrorBytes = 200

// addCollectorHealth counts the collectors that work, and names those that fail.
// One that has recovered is named once more, so that its series returns to 1.
func (s *snapshot) addCollectorHealth(groups ...[]*task) {
	var up int64
	for _, tasks := range groups {
		for _, t := range tasks {
			if t.failure != nil {
				s.Sources = append(s.Sources, topics.Source{Name: clean(t.name), Error: input.Line(t.failure.Error(), maxErrorBytes)})
				t.listed = true
				continue
			}
			if up++; t.listed {
				s.Sources = append(s.Sources, topics.Source{Name: clean(t.name), Up: true})
				t.listed = false
			}
		}
	}
	s.SourcesUp = &up
}
