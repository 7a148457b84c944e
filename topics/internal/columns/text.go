package columns

import (
	"bytes"
	"strconv"
	"time"
)

// This file extracts the numbers from a line, and formats them again. It extracts a number only if formatting gives
// the same bytes back, so it needs no knowledge of JSON to be right. All other text stays in the template.

// A number is digits / 10^decimals. A time is its Unix milliseconds.
type number struct {
	digits   int64
	decimals int
}

// maxDigits keeps the differences between numbers within an int64.
const maxDigits = 999_999_999_999_999_999

// split appends a line's template and its numbers.
func split(line, template []byte, numbers []number) ([]byte, []number) {
	for len(line) > 0 {
		c := line[0]
		template, line = append(template, c), line[1:]
		if c != ':' && c != '"' && c != '[' && c != ',' {
			continue
		}
		if n, size := cutNumber(line); size > 0 {
			template, numbers, line = append(template, numberHole), append(numbers, n), line[size:]
		} else if n, size := cutTime(line); size > 0 {
			template, numbers, line = append(template, timeHole), append(numbers, n), line[size:]
		}
	}
	return template, numbers
}

// cutNumber parses the number at the start of text, or returns size 0, as for an id that starts with digits. Of 1.5e+09 it takes 1.5.
func cutNumber(text []byte) (n number, size int) {
	for point := false; size < len(text); size++ {
		if c := text[size]; '0' <= c && c <= '9' && n.digits <= maxDigits/10 {
			n.digits = 10*n.digits + int64(c-'0')
			if point {
				n.decimals++
			}
		} else if c == '.' && !point {
			point = true
		} else if c != '-' || size > 0 {
			break
		}
	}
	if size == 0 || n.decimals > maxDecimals || !endsNumber(text[size:]) {
		return number{}, 0
	}
	if text[0] == '-' {
		n.digits = -n.digits
	}
	if !bytes.Equal(appendNumber(make([]byte, 0, 32), n), text[:size]) {
		return number{}, 0
	}
	return n, size
}

func endsNumber(rest []byte) bool {
	return len(rest) > 0 && (rest[0] == ',' || rest[0] == '}' || rest[0] == ']' || rest[0] == '"') ||
		bytes.HasPrefix(rest, []byte("e+")) || bytes.HasPrefix(rest, []byte("e-"))
}

func cutTime(text []byte) (n number, size int) {
	const shortest, longest = len("2006-01-02T15:04:05Z"), len("2006-01-02T15:04:05.000Z")
	if len(text) < shortest || text[4] != '-' || text[10] != 'T' {
		return number{}, 0
	}
	size = bytes.IndexByte(text[:min(len(text), longest)], 'Z') + 1
	t, err := time.Parse(time.RFC3339, string(text[:size]))
	if n.digits = t.UnixMilli(); err != nil || n.digits < 0 || !bytes.Equal(appendTime(make([]byte, 0, 32), n.digits), text[:size]) {
		return number{}, 0
	}
	return n, size
}

func appendTime(text []byte, millis int64) []byte {
	return time.UnixMilli(millis).UTC().AppendFormat(text, time.RFC3339Nano)
}

func appendNumber(text []byte, n number) []byte {
	for n.decimals > 0 && n.digits%10 == 0 {
		n.digits, n.decimals = n.digits/10, n.decimals-1
	}
	if n.decimals == 0 {
		return strconv.AppendInt(text, n.digits, 10)
	}
	digits := strconv.AppendInt(make([]byte, 0, 20), n.digits, 10)
	if n.digits < 0 {
		text, digits = append(text, '-'), digits[1:]
	}
	if whole := len(digits) - n.decimals; whole > 0 {
		return append(append(append(text, digits[:whole]...), '.'), digits[whole:]...)
	}
	const zeros = "0.000000000000000000"
	return append(append(text, zeros[:2+n.decimals-len(digits)]...), digits...)
}
