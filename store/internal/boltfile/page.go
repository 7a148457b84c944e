package boltfile

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
)

// The layout of bbolt's file format 2, which is in the machine's byte order.
const (
	pageSize    = 4096 // on every machine, because the store asks for it
	headerSize  = 16   // id, kind, count, overflow
	elementSize = 16
	bucketSize  = 16 // root page, sequence

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10

	bucketFlag  = 0x01
	boltMagic   = 0xED0CDAED
	boltVersion = 2
)

var native = binary.NativeEndian

// page is at least a header long.
type page []byte

func (p page) id() uint64       { return native.Uint64(p) }
func (p page) kind() uint16     { return native.Uint16(p[8:]) }
func (p page) count() int       { return int(native.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(native.Uint32(p[12:])) }

// meta is the root of one commit. The first two pages take turns to hold the newest.
type meta struct{ root, freelist, pages, commit uint64 }

func (p page) meta(id uint64) (meta, bool) {
	m := p[headerSize:]
	sum := fnv.New64a()
	sum.Write(m[:56])
	ok := p.id() == id && p.kind() == metaPage && native.Uint64(m[56:]) == sum.Sum64() &&
		native.Uint32(m) == boltMagic && native.Uint32(m[4:]) == boltVersion && native.Uint32(m[8:]) == pageSize
	return meta{native.Uint64(m[16:]), native.Uint64(m[32:]), native.Uint64(m[40:]), native.Uint64(m[48:])}, ok
}

// extent returns the offsets of an element's key, value and end.
func (p page) extent(i int) (key, value, end uint64) {
	at := headerSize + i*elementSize
	field := func(n int) uint64 { return uint64(native.Uint32(p[at+4*n:])) }
	if p.kind() == branchPage {
		key = uint64(at) + field(0)
		return key, key + field(1), key + field(1)
	}
	key = uint64(at) + field(1)
	return key, key + field(2), key + field(2) + field(3)
}

func (p page) key(i int) []byte {
	key, value, _ := p.extent(i)
	return p[key:value]
}

func (p page) value(i int) []byte {
	_, value, end := p.extent(i)
	return p[value:end:end]
}

func (p page) flags(i int) uint32 { return native.Uint32(p[headerSize+i*elementSize:]) }
func (p page) child(i int) uint64 { return native.Uint64(p[headerSize+i*elementSize+8:]) }

// length returns the bytes that a branch or leaf claims, if its elements lie end to end.
func (p page) length() (uint64, bool) {
	table := headerSize + p.count()*elementSize
	if p.kind() != branchPage && p.kind() != leafPage || p.count() == 0 || table > len(p) {
		return 0, false
	}
	next := uint64(table)
	for i := range p.count() {
		key, value, end := p.extent(i)
		if key != next || key == value {
			return 0, false
		}
		next = end
	}
	return next, true
}

// ordered reports whether the keys start at first, ascend, and stay below limit. Nil is no bound.
func (p page) ordered(first, limit []byte) bool {
	previous := p.key(0)
	if first != nil && !bytes.Equal(previous, first) {
		return false
	}
	for i := 1; i < p.count(); i++ {
		key := p.key(i)
		if bytes.Compare(previous, key) >= 0 {
			return false
		}
		previous = key
	}
	return limit == nil || bytes.Compare(previous, limit) < 0
}
