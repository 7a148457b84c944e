package topics

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

// ErrTooLarge is returned for a backlog batch that unpacks past its limit.
var ErrTooLarge = errors.New("the batch is too large when unpacked")

// UnpackBacklog opens one batch and returns its lines, each for [ParseRecord].
// It reads no more than limit bytes, whatever the batch holds.
func UnpackBacklog(payload []byte, limit int) (iter.Seq[[]byte], error) {
	reader, err := gzip.NewReader(bytes.NewReader(payload))
	if err != nil {
		return nil, fmt.Errorf("the batch is not gzip: %w", err)
	}
	text, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, fmt.Errorf("the batch is damaged: %w", err)
	}
	if len(text) > limit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	return bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }), nil
}

// ParseRecord reads and validates one line of a backlog. Without an error, it
// returns either a sample or an event.
func ParseRecord(line []byte) (*Sample, *Event, error) {
	// Samples far outnumber events, so they get the single pass.
	var record struct {
		Sample
		Type EventType `json:"event"`
	}
	if err := json.Unmarshal(line, &record); err != nil {
		return nil, nil, err
	}
	if record.Type == "" {
		return &record.Sample, nil, record.Validate()
	}
	var event Event
	if err := json.Unmarshal(line, &event); err != nil {
		return nil, nil, err
	}
	return nil, &event, event.Validate()
}
