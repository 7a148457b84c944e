package stale

import (
	"hash/maphash"
	"slices"
	"strings"

	"github.com/golang/snappy"

	"github.com/outvane/outvane/bridge/internal/history/series"
)

var seed = maphash.MakeSeed()

// contents are the points of one sample or scrape. The hash is of their series, less the label device.
type contents struct {
	points []series.Point
	hash   uint64
}

func newContents(points []series.Point) contents {
	c := contents{points: points}
	for _, p := range points {
		hash := maphash.String(seed, p.Name)
		for _, l := range p.Labels {
			if !isDevice(l) {
				hash = maphash.Comparable(seed, [3]uint64{hash, maphash.String(seed, l.Name), maphash.String(seed, l.Value)})
			}
		}
		c.hash += hash
	}
	return c
}

func isDevice(l series.Label) bool { return l.Name == "device" }

// A set is the series keys of a sample, compressed. Devices with the same series share one, and it is unpacked only when a device's set changes.
type set struct {
	hash   uint64
	packed []byte
	uses   int
}

// setSeparator is never part of valid UTF-8, nor of a key.
const setSeparator = "\xfe"

// keys returns the series keys, sorted.
func (s *set) keys() []string {
	text, _ := snappy.Decode(nil, s.packed) // acquire has encoded it
	if len(text) == 0 {
		return nil
	}
	return strings.Split(string(text), setSeparator)
}

type sets struct {
	byHash          map[uint64]*set
	bytes, maxBytes int
}

func newSets(maxBytes int) sets { return sets{byHash: map[uint64]*set{}, maxBytes: maxBytes} }

func (all *sets) full() bool { return all.bytes > all.maxBytes }

func (all *sets) acquire(c contents) *set {
	s := all.byHash[c.hash]
	if s == nil {
		keys := make([]string, len(c.points))
		for i, p := range c.points {
			p.Labels = slices.DeleteFunc(slices.Clone(p.Labels), isDevice)
			keys[i] = p.Key()
		}
		slices.Sort(keys)
		// Encode leaves room for the worst case, which the clone drops.
		s = &set{hash: c.hash, packed: slices.Clone(snappy.Encode(nil, []byte(strings.Join(slices.Compact(keys), setSeparator))))}
		all.byHash[c.hash], all.bytes = s, all.bytes+len(s.packed)
	}
	s.uses++
	return s
}

func (all *sets) release(s *set) {
	if s.uses--; s.uses == 0 {
		delete(all.byHash, s.hash)
		all.bytes -= len(s.packed)
	}
}
