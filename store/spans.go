package store

import (
	"slices"
	"sort"
)

// span is the seqs from first to last, both included.
type span struct{ first, last uint64 }

// spans are a set of seqs: sorted, with gaps between them. No method changes its receiver.
type spans []span

// merged returns the set that any list of spans covers.
func merged(list []span) spans {
	list = slices.Clone(list)
	if len(list) > 1 { // sorting allocates even for the one span of a live ack
		sort.Slice(list, func(a, b int) bool { return list[a].first < list[b].first })
	}
	set := list[:0]
	for _, next := range list {
		switch end := len(set) - 1; {
		case next.first > next.last:
		case end >= 0 && (next.first <= set[end].last || next.first-1 == set[end].last):
			set[end].last = max(set[end].last, next.last)
		default:
			set = append(set, next)
		}
	}
	return set
}

// endingFrom returns the spans that end at seq or later.
func (s spans) endingFrom(seq uint64) spans {
	return s[sort.Search(len(s), func(i int) bool { return s[i].last >= seq }):]
}

func (s spans) contains(seq uint64) bool {
	s = s.endingFrom(seq)
	return len(s) > 0 && s[0].first <= seq
}

// within returns the part of the set from first to last.
func (s spans) within(first, last uint64) spans {
	var out spans
	for _, p := range s.endingFrom(first) {
		if p = (span{max(p.first, first), min(p.last, last)}); p.first > p.last {
			break
		}
		out = append(out, p)
	}
	return out
}

// without returns the seqs of s that are not in holes.
func (s spans) without(holes spans) spans {
	var out spans
next:
	for _, p := range s {
		for _, hole := range holes.endingFrom(p.first) {
			if hole.first > p.last {
				break
			}
			if hole.first > p.first {
				out = append(out, span{p.first, hole.first - 1})
			}
			if hole.last >= p.last {
				continue next
			}
			p.first = hole.last + 1
		}
		out = append(out, p)
	}
	return out
}

// intersect returns the seqs of s that are in other too.
func (s spans) intersect(other spans) spans { return s.without(s.without(other)) }

func (s spans) size() (n uint64) {
	for _, p := range s {
		n += p.last - p.first + 1
	}
	return n
}
