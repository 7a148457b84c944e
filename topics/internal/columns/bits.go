package columns

import "math/bits"

// This file has the one code in which all whole numbers are written, the highest bit first. It is Elias's delta
// code, shifted to start at zero: the number's length in bits, and then all its bits but the highest.

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// codeBits returns the size of the code of a number that is length bits long.
func codeBits(length int) int { return 2*bits.Len(uint(length+1)) - 1 + max(length-1, 0) }

func signedBits(n int64) int { return codeBits(bits.Len64(zigzag(n))) }

type bitWriter struct {
	out  []byte
	free int // in the last byte
}

// raw writes the lowest n bits of u.
func (w *bitWriter) raw(u uint64, n int) {
	for n > 0 {
		if w.free == 0 {
			w.out, w.free = append(w.out, 0), 8
		}
		take := min(n, w.free)
		n, w.free = n-take, w.free-take
		w.out[len(w.out)-1] |= byte(u>>n&(1<<take-1)) << w.free
	}
}

func (w *bitWriter) unsigned(u uint64) {
	length := bits.Len64(u)
	w.raw(uint64(length+1), 2*bits.Len(uint(length+1))-1)
	w.raw(u, length-1)
}

func (w *bitWriter) signed(n int64, lowBits uint8) {
	w.unsigned(zigzag(n) >> lowBits)
	w.raw(zigzag(n), int(lowBits))
}

// A bitReader gives zeros once it has failed.
type bitReader struct {
	in     []byte
	at     int // in bits
	failed bool
}

func (r *bitReader) raw(n int) (u uint64) {
	if r.failed = r.failed || r.at+n > 8*len(r.in); r.failed {
		return 0
	}
	for n > 0 {
		left := 8 - r.at%8
		take := min(n, left)
		u = u<<take | uint64(r.in[r.at/8])>>(left-take)&(1<<take-1)
		n, r.at = n-take, r.at+take
	}
	return u
}

func (r *bitReader) unsigned() uint64 {
	zeros := 0
	for zeros < 7 && r.raw(1) == 0 {
		zeros++
	}
	length := int(1<<zeros|r.raw(zeros)) - 1
	if r.failed = r.failed || length > 64; r.failed || length == 0 {
		return 0
	}
	return 1<<(length-1) | r.raw(length-1)
}

// upTo reads a number that may not be over most.
func (r *bitReader) upTo(most int) int {
	u := r.unsigned()
	if r.failed = r.failed || most < 0 || u > uint64(most); r.failed {
		return 0
	}
	return int(u)
}

func (r *bitReader) signed(lowBits uint8) int64 {
	high := r.unsigned()
	return unzigzag(high<<lowBits | r.raw(int(lowBits)))
}

// done reports whether no read has failed, and only the padding is left.
func (r *bitReader) done() bool {
	left := 8*len(r.in) - r.at
	return left < 8 && r.raw(left) == 0 && !r.failed
}
