package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"strconv"

	"github.com/outvane/outvane/topics"
)

// formatVersion names the layout in this file, which docs/internals/buffer.md describes.
const formatVersion = 1

// The header sorts next to the newest records, so that a commit dirties few pages.
const (
	formatKey    = "f"
	statePrefix  = "k"
	recordPrefix = "r"
	runPrefix    = "u"
	headerKey    = "z"
)

const (
	checksumLen  = 4
	runKeyLen    = 1 + 4
	recordKeyLen = runKeyLen + 8
)

// appendChecksum appends a checksum of key and body to body, since bbolt has no checksums for values.
func appendChecksum(key string, body []byte) []byte {
	return binary.BigEndian.AppendUint32(body, checksum(key, body))
}

func verifyChecksum(key string, value []byte) (body []byte, ok bool) {
	n := len(value) - checksumLen
	if n < 0 || binary.BigEndian.Uint32(value[n:]) != checksum(key, value[:n]) {
		return nil, false
	}
	return value[:n], true
}

func checksumOf(sealed []byte) uint32 {
	return binary.BigEndian.Uint32(sealed[len(sealed)-checksumLen:])
}

func checksum(key string, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(key)), crc32.IEEETable, body)
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func cutText(b []byte) (text string, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return "", nil, false
	}
	return string(b[n:][:size]), b[n:][size:], true
}

func encodeFormat(version int) []byte {
	return appendChecksum(formatKey, []byte(strconv.Itoa(version)))
}

func decodeFormat(value []byte) (version int, ok bool) {
	body, ok := verifyChecksum(formatKey, value)
	version, err := strconv.Atoi(string(body))
	return version, ok && err == nil
}

// header summarises the disk, so that opening the store need not read the records.
type header struct {
	Commit    uint64              `json:"commit"`
	Clean     bool                `json:"clean"`
	Counts    topics.BufferCounts `json:"accounts"`
	Samples   uint64              `json:"samples"`
	StateKeys int                 `json:"stateKeys"`
	Bytes     rankBytes           `json:"bytes"`
}

func (h header) encode() []byte {
	body, _ := json.Marshal(h) // integers, and maps of them, cannot fail
	return appendChecksum(headerKey, body)
}

func decodeHeader(value []byte) (h header, ok bool) {
	body, ok := verifyChecksum(headerKey, value)
	if !ok || json.Unmarshal(body, &h) != nil {
		return header{}, false
	}
	return h, isBalanced(h.Counts)
}

// stateKey hashes the name, because bbolt limits the length of a key.
func stateKey(name string) string {
	sum := sha256.Sum256([]byte(name))
	return statePrefix + string(sum[:16])
}

func encodeState(name string, value []byte) []byte {
	return appendChecksum(stateKey(name), append(appendText(nil, name), value...))
}

func decodeState(key string, value []byte) (name string, content []byte, ok bool) {
	body, ok := verifyChecksum(key, value)
	if !ok {
		return "", nil, false
	}
	return cutText(body)
}

func recordKey(ordinal uint32, seq uint64) string {
	key := append(make([]byte, 0, recordKeyLen), recordPrefix...)
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(key, ordinal), seq))
}

// entry is a record and its rank. Thinning drops the lowest ranks first.
type entry struct {
	Record
	rank uint8
}

// size is what the entry takes on the disk, with its key.
func (e entry) size() int64 {
	return int64(recordKeyLen + 2 + len(e.RunID) + len(e.Payload) + checksumLen)
}

// encode repeats the run id in each record, so that a record can be recovered even if the other pages are damaged.
func (e entry) encode(key string) []byte {
	body := append(make([]byte, 0, e.size()), e.rank)
	return appendChecksum(key, append(appendText(body, e.RunID), e.Payload...))
}

// decodeEntry returns an entry whose payload is part of value.
func decodeEntry(key string, value []byte) (ordinal uint32, e entry, ok bool) {
	body, ok := verifyChecksum(key, value)
	if !ok || len(key) != recordKeyLen || len(body) == 0 || body[0] > eventRank {
		return 0, entry{}, false
	}
	e.rank, e.Event = body[0], body[0] == eventRank
	e.Seq = binary.BigEndian.Uint64([]byte(key[runKeyLen:]))
	e.RunID, e.Payload, ok = cutText(body[1:])
	return binary.BigEndian.Uint32([]byte(key[1:])), e, ok
}

// run is the part of the disk that holds the records of one run of the agent.
type run struct {
	id      string
	ordinal uint32 // orders the runs, whose ids are random
	pending uint64
	last    uint64 // the highest seq written
	gone    spans  // no longer pending, and not yet deleted
	changed bool   // since the last commit
}

func (r run) key() string {
	return string(binary.BigEndian.AppendUint32([]byte(runPrefix), r.ordinal))
}

func (r run) encode() []byte {
	body := binary.BigEndian.AppendUint64(appendText(nil, r.id), r.pending)
	body = binary.BigEndian.AppendUint64(body, r.last)
	for _, p := range r.gone {
		body = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(body, p.first), p.last)
	}
	return appendChecksum(r.key(), body)
}

func decodeRun(key string, value []byte) (r run, ok bool) {
	body, ok := verifyChecksum(key, value)
	if !ok || len(key) != runKeyLen {
		return run{}, false
	}
	if r.id, body, ok = cutText(body); !ok || len(body) == 0 || len(body)%16 != 0 {
		return run{}, false
	}
	r.ordinal = binary.BigEndian.Uint32([]byte(key[1:]))
	r.pending, r.last = binary.BigEndian.Uint64(body), binary.BigEndian.Uint64(body[8:])
	for body = body[16:]; len(body) > 0; body = body[16:] {
		p := span{binary.BigEndian.Uint64(body), binary.BigEndian.Uint64(body[8:])}
		if p.first > p.last {
			return run{}, false
		}
		r.gone = append(r.gone, p)
	}
	r.gone = merged(r.gone)
	return r, true
}
