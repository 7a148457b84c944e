package columns

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
)

// A template is a line with holes.
type template struct {
	text  []byte
	holes []hole
	used  bool
}

type hole struct {
	at int // in the template
	column
}

type decompressor struct {
	reader     io.Reader
	dictionary []byte
}

var decompressors = sync.Pool{New: func() any { return &decompressor{flate.NewReader(nil), dictionary()} }}

// Length returns the length of the text that [Unpack] gives for a payload, unless that fails.
func Length(payload []byte) int64 {
	if len(payload) < headerBytes {
		return 0
	}
	return int64(binary.BigEndian.Uint32(payload[1:]))
}

// Unpack returns the text. Its time and its memory grow with [Length], which the caller must bound.
func Unpack(payload []byte) ([]byte, error) {
	if !Is(payload) || len(payload) < headerBytes {
		return nil, errors.New("it has no header")
	}
	length := int(Length(payload))
	templates, rest, err := readTemplates(payload[headerBytes:], length)
	if err != nil {
		return nil, err
	}
	r, text := bitReader{in: rest}, make([]byte, 0, length)
	for len(text) < length {
		i := r.upTo(len(templates) - 1)
		if r.failed {
			break
		}
		text = templates[i].appendLine(text, &r)
	}
	switch {
	case !r.done() || len(text) != length:
		return nil, errors.New("its values do not fit its templates")
	case crc32.ChecksumIEEE(text) != binary.BigEndian.Uint32(payload[5:]):
		return nil, errors.New("its checksum is wrong")
	}
	return text, nil
}

func readTemplates(packed []byte, limit int) (templates []template, rest []byte, _ error) {
	d, source := decompressors.Get().(*decompressor), bytes.NewReader(packed)
	defer decompressors.Put(d)
	_ = d.reader.(flate.Resetter).Reset(source, d.dictionary) // it reads nothing yet
	text, err := io.ReadAll(io.LimitReader(d.reader, int64(limit)+1))
	if err != nil {
		return nil, nil, fmt.Errorf("its templates: %w", err)
	}
	lines := bytes.Count(text, []byte("\n"))
	holeCount := bytes.Count(text, []byte{numberHole}) + bytes.Count(text, []byte{timeHole})
	switch {
	case len(text) > limit || !bytes.HasSuffix(text, []byte("\n")):
		return nil, nil, errors.New("its templates are not lines of its text")
	case lines+holeCount > maxTemplatesAndHoles:
		return nil, nil, fmt.Errorf("it has over %d templates and holes", maxTemplatesAndHoles)
	}
	templates, holes := make([]template, 0, lines), make([]hole, 0, holeCount)
	for line := range bytes.Lines(text) {
		for at, c := range line {
			if c == numberHole || c == timeHole {
				holes = append(holes, hole{at: at})
			}
		}
		templates, holes = append(templates, template{text: line, holes: holes}), holes[len(holes):]
	}
	return templates, packed[len(packed)-source.Len():], nil
}

func (t *template) appendLine(text []byte, r *bitReader) []byte {
	from, change := 0, int64(0)
	for i := range t.holes {
		h, decimals := &t.holes[i], int64(0)
		isNumber := t.text[h.at] == numberHole
		if isNumber {
			decimals = h.decimals.read(r, !t.used, change)
		}
		before := h.digits.last
		digits := h.digits.read(r, !t.used, change)
		text, from, change = append(text, t.text[from:h.at]...), h.at+1, digits-before
		switch {
		case isNumber && 0 <= decimals && decimals <= maxDecimals:
			text = appendNumber(text, number{digits, int(decimals)})
		case !isNumber && 0 <= digits && digits <= maxMillis:
			text = appendTime(text, digits)
		default:
			r.failed = true
		}
	}
	t.used = true
	return append(text, t.text[from:]...)
}

func (s *series) read(r *bitReader, first bool, change int64) int64 {
	switch {
	case first:
		s.last, s.rule = r.signed(0), rule(r.upTo(int(mirror)))
		if s.rule != constant {
			s.base, s.unit = r.signed(0), int64(r.unsigned())
		}
		if s.unit != 0 {
			s.lowBits = uint8(r.upTo(63))
		}
	case s.unit != 0:
		s.last = s.predict(change) + s.unit*r.signed(s.lowBits)
	default:
		s.last = s.predict(change)
	}
	return s.last
}
