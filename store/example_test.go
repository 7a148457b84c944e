package store_test

import (
	"fmt"
	"log"
	"os"

	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// Records that were not acked are still there after a restart.
func Example() {
	dir, err := os.MkdirTemp("", "outvane")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	s, err := store.Open(dir, store.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for seq := uint64(1); seq <= 3; seq++ {
		s.Append(store.Record{RunID: "a1", Seq: seq, Payload: fmt.Appendf(nil, `{"seq":%d}`, seq)})
	}
	s.Ack([]topics.Range{{RunID: "a1", First: 1, Last: 1}})
	if err := s.Close(); err != nil {
		log.Fatal(err)
	}

	if s, err = store.Open(dir, store.Options{}); err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for r := range s.Pending() {
		fmt.Printf("%s %s\n", r.RunID, r.Payload)
	}
	a := s.Counts()
	fmt.Println(a.Produced, "produced,", a.Acked, "acked,", a.Pending, "pending")
	// Output:
	// a1 {"seq":2}
	// a1 {"seq":3}
	// 3 produced, 1 acked, 2 pending
}
