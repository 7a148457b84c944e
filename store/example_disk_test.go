package store_test

import (
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/outvane/outvane/store"
)

// mapDisk is the least that a Disk can be.
type mapDisk map[string][]byte

func (d mapDisk) Scan(from string, yield func(string, []byte) bool) error {
	for _, key := range slices.Sorted(maps.Keys(d)) {
		if key >= from && !yield(key, d[key]) {
			break
		}
	}
	return nil
}

func (d mapDisk) Write(batch map[string][]byte) error {
	maps.Copy(d, batch)
	maps.DeleteFunc(d, func(_ string, value []byte) bool { return value == nil })
	return nil
}

func (d mapDisk) Replace(_ bool, fill func(func(map[string][]byte) error) error) error {
	next := mapDisk{}
	if err := fill(next.Write); err != nil {
		return err
	}
	clear(d)
	return d.Write(next)
}

func (mapDisk) Size() int64  { return 0 }
func (mapDisk) Close() error { return nil }

// With a disk of its own, a test can cut the power: it drops a store without closing it.
func ExampleNew() {
	disk := mapDisk{}
	s, err := store.New(disk, store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	s.Put("mode", []byte("committed"))
	if err := s.Commit(); err != nil {
		log.Fatal(err)
	}
	s.Put("mode", []byte("only in memory"))

	if s, err = store.New(disk, store.Options{}); err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	fmt.Printf("%s, after an %s\n", s.Get("mode"), s.Losses()[0].Type)
	// Output: committed, after an UncleanStop
}
