package uplink

import (
	"bytes"
	"compress/gzip"
	"sync"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// gzipRatio is about the best that gzip does with samples. Columns that do worse, as when most lines have fields of their own, are compared with it.
const gzipRatio = 12

// pack makes a batch of records. It leaves out, and returns, those that can never be sent.
func (u *Uplink) pack(records []store.Record) (next batch, payload []byte, unsendable map[topics.DropReason][]topics.Range) {
	lines := make([][]byte, 0, len(records))
	unsendable = map[topics.DropReason][]topics.Range{}
	for _, record := range records {
		line, drop := u.dated(record.Payload)
		if drop != "" {
			unsendable[drop] = topics.AppendRange(unsendable[drop], record.RunID, record.Seq)
			continue
		}
		lines, next.records = append(lines, line), topics.AppendRange(next.records, record.RunID, record.Seq)
		next.count, next.unpacked = next.count+1, next.unpacked+len(line)+1
	}
	if u.metered.useColumns() {
		payload = topics.PackColumns(bytes.Join(append(lines, nil), newline))
	}
	if payload == nil || len(payload) > max(next.unpacked/gzipRatio, smallBatchBytes) {
		if plain := gzipped(lines); payload == nil || len(plain) < len(payload) {
			payload = plain
		}
	}
	return next, payload, unsendable
}

var newline = []byte("\n")

// A compressor takes most of a megabyte. The pool lets go of it after the drain.
var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func gzipped(lines [][]byte) []byte {
	var packed bytes.Buffer // it takes every write
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	for _, line := range lines {
		_, _ = writer.Write(line)
		_, _ = writer.Write(newline)
	}
	_ = writer.Close()
	return packed.Bytes()
}
