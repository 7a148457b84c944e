package columns

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"sync"
)

// A table is the lines of one template.
type table struct {
	index   int
	holes   []byte
	rows    int
	numbers []number // row by row
	columns []column
	written int // rows
}

// A column is the coding state of one hole. A time's column does not use decimals.
type column struct{ decimals, digits series }

// A compressor takes most of a megabyte. The pool lets it be freed between batches.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriterDict(nil, flate.BestCompression, dictionary()) // the level is valid
	return w
}}

// Pack returns nil for a text that the format cannot hold: one whose
// last line has no newline, with a byte that marks a hole, or with too many holes.
func Pack(text []byte) []byte {
	if !bytes.HasSuffix(text, []byte("\n")) || len(text) > math.MaxInt32 || bytes.IndexByte(text, numberHole) >= 0 || bytes.IndexByte(text, timeHole) >= 0 {
		return nil
	}
	templates, lines := tabulate(text)
	if lines == nil {
		return nil
	}
	header := binary.BigEndian.AppendUint32([]byte{magicByte}, uint32(len(text)))
	packed := bytes.NewBuffer(binary.BigEndian.AppendUint32(header, crc32.ChecksumIEEE(text)))
	compressor := compressors.Get().(*flate.Writer)
	compressor.Reset(packed)
	_, _ = compressor.Write(templates) // a buffer takes every write
	_ = compressor.Close()
	compressors.Put(compressor)

	w := bitWriter{out: packed.Bytes()}
	for _, t := range lines {
		w.unsigned(uint64(t.index))
		t.writeRow(&w)
	}
	return w.out
}

// tabulate returns the templates, and the table of each line.
func tabulate(text []byte) (templates []byte, lines []*table) {
	tables, parts := map[string]*table{}, 0
	var template []byte
	var numbers []number
	for line := range bytes.Lines(text) {
		template, numbers = split(line, template[:0], numbers[:0])
		t := tables[string(template)]
		if t == nil {
			if parts += 1 + len(numbers); parts > maxTemplatesAndHoles {
				return nil, nil
			}
			t = &table{index: len(tables)}
			for _, c := range template {
				if c == numberHole || c == timeHole {
					t.holes = append(t.holes, c)
				}
			}
			tables[string(template)], templates = t, append(templates, template...)
		}
		t.rows, t.numbers, lines = t.rows+1, append(t.numbers, numbers...), append(lines, t)
	}
	return templates, lines
}

func (t *table) writeRow(w *bitWriter) {
	first, change := t.written == 0, int64(0)
	if first {
		t.plan()
	}
	for i, hole := range t.holes {
		c, n := &t.columns[i], t.numbers[t.written*len(t.holes)+i]
		if hole == numberHole {
			c.decimals.write(w, first, int64(n.decimals), change)
		}
		before := c.digits.last
		c.digits.write(w, first, n.digits, change)
		change = n.digits - before
	}
	t.written++
}

func (s *series) write(w *bitWriter, first bool, value, change int64) {
	if first {
		w.signed(value, 0)
		w.unsigned(uint64(s.rule))
		if s.rule != constant {
			w.signed(s.base, 0)
			w.unsigned(uint64(s.unit))
		}
		if s.unit != 0 {
			w.unsigned(uint64(s.lowBits))
		}
	} else if s.unit != 0 {
		w.signed((value-s.predict(change))/s.unit, s.lowBits)
	}
	s.last = value
}

// plan chooses how each column is written.
func (t *table) plan() {
	t.columns = make([]column, len(t.holes))
	values, changes, scratch := make([]int64, t.rows), make([]int64, t.rows), make([]int64, t.rows-1)
	for i := range t.columns {
		t.alignDecimals(i)
		for row := range values {
			values[row] = int64(t.numbers[row*len(t.holes)+i].decimals)
		}
		t.columns[i].decimals = cheapest(values, changes, scratch)
		for row := range values {
			values[row] = t.numbers[row*len(t.holes)+i].digits
		}
		t.columns[i].digits = cheapest(values, changes, scratch)
		for row := 1; row < t.rows; row++ {
			changes[row] = values[row] - values[row-1]
		}
	}
}

// alignDecimals makes 1.5 and 2 into 15 and 20 tenths, as far as the digits have room.
func (t *table) alignDecimals(hole int) {
	most := 0
	for i := hole; i < len(t.numbers); i += len(t.holes) {
		most = max(most, t.numbers[i].decimals)
	}
	for i := hole; i < len(t.numbers); i += len(t.holes) {
		for n := &t.numbers[i]; n.decimals < most && max(n.digits, -n.digits) <= maxDigits/10; {
			n.digits, n.decimals = 10*n.digits, n.decimals+1
		}
	}
}

// cheapest returns the series that takes the fewest bits. It tries each rule, with a base of zero and of the median residual.
func cheapest(values, changes, residuals []int64) (best series) {
	if slices.Min(values) == slices.Max(values) {
		return series{rule: constant}
	}
	least := math.MaxInt
	for _, r := range []rule{level, step, mirror} {
		for i := range residuals {
			residuals[i] = values[i+1] - (&series{rule: r, last: values[i]}).predict(changes[i+1])
		}
		slices.Sort(residuals)
		for _, base := range []int64{0, residuals[len(residuals)/2]} {
			s := series{rule: r, base: base}
			if size := s.fit(residuals); size < least {
				best, least = s, size
			}
		}
	}
	return best
}

// fit sets the unit and the low bits, and returns about how many bits the series then takes.
func (s *series) fit(residuals []int64) int {
	for _, residual := range residuals {
		for rest := max(residual-s.base, s.base-residual); rest != 0 && s.unit != 1; {
			s.unit, rest = rest, s.unit%rest
		}
	}
	size := signedBits(s.base) + codeBits(bits.Len64(uint64(s.unit)))
	if s.unit == 0 {
		return size
	}
	var lengths [65]int // how many multiples have each bit length
	longest := 0
	for _, residual := range residuals {
		length := bits.Len64(zigzag((residual - s.base) / s.unit))
		lengths[length]++
		longest = max(longest, length)
	}
	least := math.MaxInt
	for low := range min(longest+1, 64) {
		sum := codeBits(bits.Len(uint(low)))
		for length, count := range lengths[:longest+1] {
			sum += count * (low + codeBits(max(length-low, 0)))
		}
		if sum < least {
			s.lowBits, least = uint8(low), sum
		}
	}
	return size + least
}
