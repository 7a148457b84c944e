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

// Encode returns a payload as it travels: on one line, with text left readable.
// Only a number that is not finite, broken raw JSON, or a year past 9999 can fail.
func Encode[P Payload](payload P) ([]byte, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(payload)
	line := bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	if !utf8.Valid(line) { // raw JSON is copied unchecked, and a part could not carry it
		line = bytes.ToValidUTF8(line, []byte("\uFFFD"))
	}
	return line, err
}
