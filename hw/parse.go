package hw

import (
	"fmt"
	"math"
	"strconv"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// field splits the first word off a line, without allocating.
func field(line []byte) (word, rest []byte) {
	start := 0
	for start < len(line) && line[start] <= ' ' {
		start++
	}
	end := start
	for end < len(line) && line[end] > ' ' {
		end++
	}
	return line[start:end], line[end:]
}

// parseUints fills dst from the first words of a line, which must be unsigned integers.
func parseUints(line []byte, dst []uint64) bool {
	for i := range dst {
		var word []byte
		if word, line = field(line); len(word) == 0 {
			return false
		}
		var n uint64
		for _, c := range word {
			digit := uint64(c - '0')
			if digit > 9 || n > math.MaxUint64/10 || n*10+digit < digit {
				return false
			}
			n = n*10 + digit
		}
		dst[i] = n
	}
	return true
}

// decimal splits a number such as 0.25 off a line. It refuses NaN, infinities and signs.
func decimal(line []byte) (v float64, rest []byte, ok bool) {
	word, rest := field(line)
	v, err := strconv.ParseFloat(string(word), 64)
	return v, rest, err == nil && !math.Signbit(v) && v < 1e15
}

func malformedError(path string) error {
	return fmt.Errorf("%s is not in the kernel's format", path)
}

// round keeps the given number of decimals, which keeps JSON short.
func round(v float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(v*scale)/scale + 0 // adding zero turns -0 into 0
}

func percent(part, whole float64) float64 {
	return round(min(100, 100*part/whole), 1)
}

func toInt64(n uint64) int64 { return int64(min(n, math.MaxInt64)) }

// clean makes text from a device into one bounded, printable line of UTF-8.
func clean(s string) string { return input.Line(s, topics.MaxTextBytes) }
