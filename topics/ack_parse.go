package topics

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/outvane/outvane/internal/input"
)

// ParseAck decodes an ack.
func ParseAck(payload []byte) (Ack, error) {
	if ack, ok := parseUsualAck(payload); ok {
		return ack, nil
	}
	var ack Ack
	err := json.Unmarshal(payload, &ack)
	return ack, err
}

// parseUsualAck takes only what [Encode] writes for one stored range, which answers nearly every live sample.
func parseUsualAck(payload []byte) (ack Ack, ok bool) {
	rest, ok := bytes.CutPrefix(payload, []byte(`{"time":"`))
	upTo := func(end string) []byte {
		text, after, found := bytes.Cut(rest, []byte(end))
		rest, ok = after, ok && found
		return text
	}
	number := func(end string) uint64 {
		digits := upTo(end)
		n, err := strconv.ParseUint(string(digits), 10, 64)
		ok = ok && err == nil && digits[0] != '0'
		return n
	}
	stamp, runID := upTo(`","stored":[{"runId":"`), string(upTo(`","first":`))
	ack.Stored = []Range{{RunID: runID, First: number(`,"last":`), Last: number(`}]}`)}}
	ok = ok && len(rest) == 0 && input.IsKey(runID) && ack.Time.UnmarshalText(stamp) == nil
	return ack, ok
}
