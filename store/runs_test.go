package store

import (
	"fmt"
	"testing"

	"github.com/outvane/outvane/topics"
)

func TestTheLastOfEachRunIsFoundAndRunsCanBeWithheld(t *testing.T) {
	s, err := Open(t.TempDir(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, id := range []string{"a", "b", "c"} {
		for seq := range uint64(100) {
			s.Append(Record{RunID: id, Seq: seq + 1, Payload: fmt.Append(nil, id, seq+1)})
		}
	}
	if err := s.Commit(); err != nil {
		t.Fatal(err)
	}
	s.Append(Record{RunID: "c", Seq: 101, Payload: []byte("c101")})
	s.Ack([]topics.Range{{RunID: "a", First: 2, Last: 100}})
	s.Defer([]topics.Range{{RunID: "b", First: 50, Last: 100}})
	last, err := s.LastOfEachRun()
	got := ""
	for _, r := range last {
		got += string(r.Payload) + " "
	}
	if got != "a1 b100 c101 " || err != nil {
		t.Errorf("got %q, %v", got, err)
	}

	pending := func() (n int) {
		for range s.Pending() {
			n++
		}
		return n
	}
	s.WithholdAllBut("b")
	equal(t, "all but b", pending(), 49)
	s.Withhold("b")
	equal(t, "b", pending(), 102)
	s.Withhold()
	equal(t, "none", pending(), 151)

	duringWrite := func(change func()) int {
		w := s.BeginCommit(AllRecords)
		change()
		w.Do()
		if err := s.Finish(); err != nil {
			t.Fatal(err)
		}
		return pending()
	}
	equal(t, "withheld during a write", duringWrite(func() { s.Withhold("b") }), 102)
	equal(t, "released during a write", duringWrite(func() { s.Withhold() }), 151)
	equal(t, "all but b, during a write", duringWrite(func() { s.WithholdAllBut("b") }), 49)
}
