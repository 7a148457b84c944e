package store

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/outvane/outvane/topics"
)

// Devices hold files like this one, so it is never made again: a new format adds its own.
// It was cut off amid deletes, so that it has gone records too.
func TestFormat1OpensWhole(t *testing.T) {
	packed, err := gzip.NewReader(bytes.NewReader(readFile(t, "testdata/format1.db.gz")))
	must(t, err)
	content, err := io.ReadAll(packed)
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(bufferPath(dir), content, 0o600))

	s := open(t, dir, Options{})
	defer s.Close()
	equal(t, "pending", pendingRanges(t, s), slices.Concat(from("first", 601, 700), from("second", 1, 1), from("second", 3, 3)))
	equal(t, "the event", pending(t, s)[101], Record{"second", 3, true, sample("second", 3, 5000).Payload})
	equal(t, "counts", s.Counts(), topics.BufferCounts{
		Produced: 703, Acked: 600, Pending: 102, Dropped: 1, DroppedBy: map[topics.DropReason]uint64{topics.DropClock: 1},
	})
	equal(t, "state", maps.Collect(s.All("")), map[string][]byte{"empty": {}, "report/a": []byte(`{"ready":true}`)})
	equal(t, "fill", s.Health().Fill, float64(100*64+65+5025)/(64<<20))
	equal(t, "losses", lossTypes(s), uncleanStop)
}

// FuzzDecode seals its input, to get past the checksum. What decodes must survive a round trip.
func FuzzDecode(f *testing.F) {
	r, key := run{id: "a", ordinal: 1, pending: 2, last: 9, gone: spans{{1, 7}}}, recordKey(1, 8)
	add := func(key string, value []byte) { f.Add(key, value[:len(value)-checksumLen]) }
	add(key, entry{sample("a", 8, 20), 3}.encode(key))
	add(r.key(), r.encode())
	add(stateKey("name"), encodeState("name", []byte("value")))
	add(headerKey, header{Counts: topics.BufferCounts{Produced: 2, Pending: 2}}.encode())
	add(formatKey, encodeFormat(1))
	f.Fuzz(func(t *testing.T, key string, body []byte) {
		value := appendChecksum(key, bytes.Clone(body))
		if _, e, ok := decodeEntry(key, value); ok {
			_, again, _ := decodeEntry(key, e.encode(key))
			equal(t, "entry", reflect.DeepEqual(again, e), true)
		}
		if r, ok := decodeRun(key, value); ok {
			again, _ := decodeRun(r.key(), r.encode())
			equal(t, "run", reflect.DeepEqual(again, r), true)
		}
		if name, content, ok := decodeState(key, value); ok {
			againName, again, _ := decodeState(stateKey(name), encodeState(name, content))
			equal(t, "state", againName == name && bytes.Equal(again, content), true)
		}
		if h, ok := decodeHeader(value); ok {
			again, _ := decodeHeader(h.encode())
			equal(t, "header", again.encode(), h.encode())
		}
		sum := summary{state: map[string][]byte{}}
		sum.add(key, value)
		value[len(value)/2] ^= 1
		equal(t, "taken with a bit flipped", sum.add(key, value), false)
	})
}
