package columns

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

func roundTrip(t *testing.T, text []byte) []byte {
	t.Helper()
	packed := Pack(text)
	if got, err := Unpack(packed); err != nil || !bytes.Equal(got, text) {
		t.Fatalf("%.2000q came back as %.2000q: %v", text, got, err)
	}
	return packed
}

func read(t testing.TB, name string) []byte {
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// The samples are five minutes of a busy virtual machine.
func TestThirtySamplesLeaveRoomForTheHeartbeatInOnePacket(t *testing.T) {
	if size := len(roundTrip(t, read(t, "testdata/samples.jsonl"))); size > 850 {
		t.Errorf("they take %d bytes", size)
	}
}

// Devices send this format for years. None of it may change, whatever the fields of a sample become.
func TestTheFormatIsAsItWasReleased(t *testing.T) {
	if got, err := Unpack(read(t, "testdata/samples.columns")); err != nil || !bytes.Equal(got, read(t, "testdata/samples.jsonl")) {
		t.Errorf("the recorded batch gives %.200q: %v", got, err)
	}
	manual := string(read(t, "../../../docs/reference/columns.md"))
	if sum := fmt.Sprintf("%x", sha256.Sum256(dictionary())); !strings.Contains(manual, sum) || !strings.Contains(manual, "```text"+dictionaryText+"```") {
		t.Errorf("the manual has another dictionary than %s", sum)
	}
	_, example, _ := strings.Cut(manual, "## An example")
	blocks := strings.Split(example, "```")
	packed, _ := hex.DecodeString(strings.Join(strings.Fields(blocks[3])[1:], ""))
	if got, err := Unpack(packed); err != nil || "text\n"+string(got) != blocks[1] {
		t.Errorf("the manual's example gives %q: %v", got, err)
	}
}

var oddValues = []string{
	"0", "-0", "00", "01", "1.0", "1.50", "0.0", "-0.5", ".5", "5.", "-", "--1", "1-1", "1.2.3", "+1", "1e5", "1e+21", "-1.5e-07", "1E+2",
	"999999999999999999", "-999999999999999999", "1000000000000000000", "9223372036854775808", "18446744073709551616", "0.30000000000000004",
	"0.000000000000000001", "0.0000000000000000001", "null", "true", `"NaN"`, `"-Inf"`, `"12"`, `"0x1f"`, `"9e65d69fe029b2f1"`, `"\u0001"`, "\xff\r",
	`"1970-01-01T00:00:00Z"`, `"1969-12-31T23:59:59.999Z"`, `"9999-12-31T23:59:59.999Z"`, `"2030-01-01T00:00:00.100Z"`, `"2030-01-01T00:00:00.1234Z"`,
	`"2030-01-01T00:00:00+01:00"`, `"2030-01-01T00:00:00,5Z"`, `"2030-02-30T00:00:00Z"`, `"2030-01-01T0:00:00.5Z"`, "", "\n",
}

// randomColumn returns the values of one field. Each column sees how the one before it changed.
func randomColumn(r *rand.Rand, change *int64) func() string {
	value, unit, spread, kind := r.Int64N(1<<r.IntN(62)), 1+r.Int64N(1<<r.IntN(13)), int64(1)<<r.IntN(40), r.IntN(8)
	return func() string {
		if kind != 0 {
			*change = unit * (r.Int64N(spread) - spread/3)
		}
		switch value -= *change; kind {
		case 0, 1:
			*change = -*change
			return strconv.FormatInt(value, 10)
		case 2:
			return strconv.FormatFloat(float64(value%1e5)/100, 'f', -1, 64)
		case 3:
			return strconv.Quote(time.UnixMilli(value % maxMillis).UTC().Format(time.RFC3339Nano))
		case 4:
			return strconv.Quote(strconv.FormatFloat(r.NormFloat64()*math.Pow10(r.IntN(40)-20), "fg"[unit%2], -1, 64))
		case 5:
			return oddValues[r.IntN(len(oddValues))]
		case 6:
			return []string{"999999999999999999", "-999999999999999999", "0.000000000000000001", "0"}[r.IntN(4)]
		}
		return oddValues[int(unit)%len(oddValues)]
	}
}

func TestAnyLinesComeBackByteForByte(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		var change int64
		var fields []func() string
		for range r.IntN(8) {
			fields = append(fields, randomColumn(r, &change))
		}
		var text []byte
		for range 1 + r.IntN(40) {
			for i, next := range fields[:len(fields)-r.IntN(len(fields)+1)*(r.IntN(5)/4)] {
				text = fmt.Appendf(text, `"f%d":%s,`, i, next())
			}
			text = append(text, '\n')
		}
		roundTrip(t, text)
	}
}

func TestWhatTheFormatCannotHoldIsLeftToGzip(t *testing.T) {
	for _, text := range []string{"", "{}", "\x01\n", "\x02\n", strings.Repeat(",1", maxTemplatesAndHoles) + ",\n"} {
		if Pack([]byte(text)) != nil {
			t.Errorf("%.20q was packed", text)
		}
	}
	roundTrip(t, []byte(strings.Repeat(",1", maxTemplatesAndHoles-1)+",\n"))
}

func TestEveryCutAndEveryFlippedBitIsNoticed(t *testing.T) {
	text := bytes.Join(bytes.SplitAfter(read(t, "testdata/samples.jsonl"), []byte("\n"))[:3], nil)
	packed := roundTrip(t, text)
	damaged := [][]byte{append(bytes.Clone(packed), 0)}
	for i := range packed {
		damaged = append(damaged, packed[:i])
		for bit := range 8 {
			damaged = append(damaged, bytes.Clone(packed))
			damaged[len(damaged)-1][i] ^= 1 << bit
		}
	}
	for _, payload := range damaged {
		if Length(payload) > 1<<20 {
			continue // the caller refuses it
		}
		if got, err := Unpack(payload); err == nil && (!bytes.Equal(got, text) || len(payload) != len(packed)) {
			t.Fatalf("%x gives %q", payload, got)
		}
	}
}

// forge makes a batch that claims to be text, of any templates and values.
func forge(text, templates string, values []byte) []byte {
	packed := bytes.NewBuffer(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte{magicByte}, uint32(len(text))), crc32.ChecksumIEEE([]byte(text))))
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(packed)
	_, _ = w.Write([]byte(templates))
	_ = w.Close()
	return append(packed.Bytes(), values...)
}

func codes(numbers ...uint64) []byte {
	var w bitWriter
	for _, n := range numbers {
		w.unsigned(n)
	}
	return w.out
}

func TestForgedBatchesAreRefusedWithTheirCause(t *testing.T) {
	if got, err := Unpack(forge("0.7\n", "\x01\n", codes(0, 2, 0, 14, 0))); string(got) != "0.7\n" {
		t.Fatalf("a sound one gives %q: %v", got, err)
	}
	long := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct {
		payload []byte
		want    string
	}{
		"a template that is not there": {forge("a\n", "a\n", codes(1)), "do not fit"},
		"19 decimals":                  {forge("0\n", "\x01\n", codes(0, 38, 0, 0, 0)), "do not fit"},
		"a negative time":              {forge("1969-12-31T23:59:59.999Z\n", "\x02\n", codes(0, 1, 0)), "do not fit"},
		"an unknown rule":              {forge("0\n", "\x01\n", codes(0, 0, 0, 0, 4)), "do not fit"},
		"64 low bits":                  {forge("0\n", "\x01\n", codes(0, 0, 0, 0, 1, 0, 1, 64)), "do not fit"},
		"a number of 65 bits":          {forge("a\n", "a\n", append([]byte{0x02, 0x10}, make([]byte, 8)...)), "do not fit"},
		"more lines than it claims":    {forge("a\n", "a\n", codes(0, 0)), "do not fit"},
		"other text":                   {forge("a\n", "b\n", codes(0)), "checksum"},
		"no template":                  {forge("", "", nil), "not lines"},
		"a bomb of templates":          {forge("a\n", long+"\n", codes(0)), "not lines"},
		"a bomb of holes":              {forge(long, strings.Repeat("\x01", maxTemplatesAndHoles)+"\n", nil), "over 65536"},
	} {
		if _, err := Unpack(c.payload); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add([]byte(`[` + strings.Join(oddValues, "]\n[") + "]"))
	f.Add([]byte("{\"a\":1.5,\"b\":-3}\n{\"a\":2,\"b\":7}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if !bytes.ContainsAny(text, "\x01\x02") && len(text) < maxTemplatesAndHoles {
			roundTrip(t, append(bytes.Clone(text), '\n'))
		}
	})
}

// FuzzValues goes past DEFLATE, which would stop most inputs.
func FuzzValues(f *testing.F) {
	f.Add(codes(0, 2, 0, 14, 2, 2, 1, 3, 0, 1, 4), uint16(8))
	templates := forge("", "\x01\n\x02,\x01\n", nil)
	f.Fuzz(func(t *testing.T, values []byte, length uint16) {
		payload := append(bytes.Clone(templates), values...)
		binary.BigEndian.PutUint32(payload[1:], uint32(length))
		if text, err := Unpack(payload); err == nil && len(text) != int(length) {
			t.Errorf("%d bytes came of %d", len(text), length)
		}
	})
}

func BenchmarkPack(b *testing.B) {
	text := read(b, "testdata/samples.jsonl")
	for b.Loop() {
		Pack(text)
	}
}

func BenchmarkUnpack(b *testing.B) {
	packed := read(b, "testdata/samples.columns")
	for b.Loop() {
		if _, err := Unpack(packed); err != nil {
			b.Fatal(err)
		}
	}
}
