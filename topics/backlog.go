package topics

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/outvane/outvane/topics/internal/columns"
)

// ErrTooLarge is returned for a backlog batch that unpacks past its limit.
var ErrTooLarge = errors.New("the batch is too large when unpacked")

// PackColumns packs JSON Lines into a batch in the columns format. It returns nil if that format cannot hold them.
func PackColumns(lines []byte) []byte { return columns.Pack(lines) }

// UnpackBacklog unpacks one batch, gzipped or in columns, and returns its lines, each for [ParseRecord].
// It reads no more than limit bytes, whatever the batch holds.
func UnpackBacklog(payload []byte, limit int) (iter.Seq[[]byte], error) {
	text, err := unpack(payload, limit)
	if err != nil {
		return nil, err
	}
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(text) {
			if line = bytes.TrimRight(line, "\r\n"); len(line) > 0 && !yield(slices.Clip(line)) {
				return
			}
		}
	}, nil
}

func unpack(payload []byte, limit int) (text []byte, err error) {
	switch {
	case !columns.Is(payload):
		return gunzip(payload, limit)
	case columns.Length(payload) > int64(limit):
		return nil, tooLarge(limit)
	}
	if text, err = columns.Unpack(payload); err != nil {
		return nil, fmt.Errorf("the batch is damaged: %w", err)
	}
	return text, nil
}

func tooLarge(limit int) error { return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit) }

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(payload []byte, limit int) ([]byte, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(payload)); err != nil {
		return nil, fmt.Errorf("the batch is neither gzip nor in columns: %w", err)
	}
	// The last four bytes state the unpacked length. It sizes the buffer, up to the best ratio that real records reach.
	claimed := min(int64(binary.LittleEndian.Uint32(payload[len(payload)-4:])), 64*int64(len(payload)), int64(limit))
	text := bytes.NewBuffer(make([]byte, 0, claimed+bytes.MinRead))
	if _, err := text.ReadFrom(io.LimitReader(reader, int64(limit)+1)); err != nil {
		return nil, fmt.Errorf("the batch is damaged: %w", err)
	}
	if text.Len() > limit {
		return nil, tooLarge(limit)
	}
	return text.Bytes(), nil
}

// ParseRecord reads and validates one line of a backlog. Without an error, it
// returns either a sample or an event.
func ParseRecord(line []byte) (*Sample, *Event, error) {
	// Samples far outnumber events, so a sample is decoded once and an event twice.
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
