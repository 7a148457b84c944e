package topics

import (
	"errors"
	"fmt"

	"github.com/outvane/outvane/topics/internal/columns"
)

// MaxBriefBatchBytes bounds the batch that follows a brief heartbeat, unpacked. That batch is decoded on arrival, like a live message.
const MaxBriefBatchBytes = MaxMessageBytes

// Briefly returns the brief heartbeat for a sample that follows whole in a batch.
// It keeps the fields whose absence would mislead, and the two readings that most subscribers want.
func (s *Sample) Briefly() Sample {
	return Sample{
		Stamp:      Stamp{RunID: s.RunID, Seq: s.Seq, Time: s.Time, DelayMillis: s.DelayMillis},
		Readings:   Readings{CPU: s.CPU, Memory: s.Memory},
		Conditions: s.Conditions, UnknownConditions: s.UnknownConditions, Buffer: s.Buffer, Brief: true,
		Digests: Digests{Reports: s.Digests.Reports, Assignments: s.Digests.Assignments, Sending: s.Digests.Sending},
	}
}

// WholeSampleBytes returns an upper bound on the bytes that [WholeSample] unpacks from a batch.
func WholeSampleBytes(batch []byte) int {
	if columns.Is(batch) {
		return int(min(columns.Length(batch), MaxBriefBatchBytes))
	}
	return MaxBriefBatchBytes
}

// WholeSample returns the sample that a brief heartbeat has stood for, from the batch that came next.
func WholeSample(brief Stamp, batch []byte) (*Sample, error) {
	lines, err := UnpackBacklog(batch, MaxBriefBatchBytes)
	if err != nil {
		return nil, err
	}
	var last []byte
	for line := range lines {
		last = line
	}
	s, _, err := ParseRecord(last)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the batch's last line: %w", err)
	case s == nil || s.Brief || s.RunID != brief.RunID || s.Seq != brief.Seq:
		return nil, errors.New("the batch does not end in the heartbeat's sample")
	}
	return s, nil
}
