package topics

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Payload is any of the JSON payloads.
type Payload interface {
	Presence | State | Sample | Event | Report | Assigned | Ack | Resync | Assignment
}

// Encode returns a payload's wire form: JSON on one line, without HTML escaping.
// Only a number that is not finite, broken raw JSON, or a year past 9999 can fail.
func Encode[P Payload](payload P) ([]byte, error) {
	const usualSampleBytes, usualAckBytes = 1024, 128
	var e encoder
	switch p := any(&payload).(type) {
	case *Sample:
		e.line = make([]byte, 0, usualSampleBytes)
		p.encode(&e)
	case *Ack:
		e.line = make([]byte, 0, usualAckBytes)
		p.encode(&e)
	default:
		if e.other(payload); !utf8.Valid(e.line) { // raw JSON is copied unchecked, and a Part cannot carry invalid UTF-8
			e.line = bytes.ToValidUTF8(e.line, []byte("\uFFFD"))
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	return e.line, nil
}

func appendJSON(line []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(line)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), err
}
