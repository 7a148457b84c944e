package flow

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/outvane/outvane/topics"
)

// partOverhead is the most that a part takes beside its text.
const partOverhead = 112

// cut returns the part of a message that starts at an offset and takes at most size bytes, and where it ends.
func cut(m Message, digest topics.Digest, offset, size int) (payload []byte, end int) {
	room := max(size-partOverhead, partOverhead)
	for end = offset; end < len(m.Payload); {
		r, n := utf8.DecodeRune(m.Payload[end:])
		if room -= quotedSize(r, n); room < 0 {
			break
		}
		end += n
	}
	part := topics.Part{Kind: m.Kind, Digest: digest, Size: int64(len(m.Payload)), Offset: int64(offset), Text: string(m.Payload[offset:end])}
	payload, _ = topics.Encode(topics.Assignment{Part: &part}) // a Report with only a part has the same JSON
	return payload, end
}

// quotedSize returns what a character of n bytes takes in a JSON string.
func quotedSize(r rune, n int) int {
	switch {
	case r == '"' || r == '\\':
		return 2
	case r < ' ' || r == '\u2028' || r == '\u2029' || r == utf8.RuneError:
		return 6
	}
	return n
}

// ErrTooLarge is for a part of a payload that is over the receiver's limit.
var ErrTooLarge = errors.New("it is over --max-message-bytes")

// Assembly joins the parts of one payload at a time. The zero value is ready.
type Assembly struct {
	digest  topics.Digest
	payload []byte
}

// Partial reports whether some parts of a payload have come, and not all.
func (a *Assembly) Partial() bool { return len(a.payload) > 0 }

// Add appends a part, and ignores one that leaves a gap or adds nothing. It returns how many bytes
// the sender need not send again and, after the last part, the whole payload.
func (a *Assembly) Add(p topics.Part, limit int64) (has int64, whole []byte, err error) {
	if p.Size > limit {
		return p.Size, nil, fmt.Errorf("a payload in parts has %d bytes: %w", p.Size, ErrTooLarge)
	}
	if p.Digest != a.digest {
		*a = Assembly{digest: p.Digest}
	}
	// A part that is sent again may be cut elsewhere.
	if known := int64(len(a.payload)) - p.Offset; p.Offset >= 0 && known >= 0 && known < int64(len(p.Text)) {
		a.payload = append(a.payload, p.Text[known:]...)
	}
	if has = int64(len(a.payload)); has < p.Size {
		return has, nil, nil
	}
	whole, *a = a.payload, Assembly{}
	if has != p.Size || topics.DigestOf(whole) != p.Digest {
		return p.Size, nil, errors.New("the parts do not make up the payload that they name")
	}
	return has, whole, nil
}
