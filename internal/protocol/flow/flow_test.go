package flow

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/outvane/outvane/topics"
)

func partIn(t *testing.T, payload []byte) topics.Part {
	t.Helper()
	var r topics.Report
	if err := json.Unmarshal(payload, &r); err != nil || r.Part == nil {
		t.Fatalf("%s is no part: %v", payload, err)
	}
	return *r.Part
}

func FuzzPartsFitTheirSizeAndJoinAgain(f *testing.F) {
	f.Add(`{"a":"\"quoted\" \\ <é> 日本語 `+"\u2028\ufffd\t"+`"}`, uint16(0))
	f.Add(`"`, uint16(4000))
	f.Fuzz(func(t *testing.T, text string, extra uint16) {
		if !utf8.ValidString(text) || text == "" {
			return
		}
		m, size := Message{Kind: topics.KindAssignment, Payload: []byte(strings.Repeat(text, 300))}, minLimit+int(extra)
		var a Assembly
		for offset, digest := 0, topics.DigestOf(m.Payload); ; {
			payload, end := cut(m, digest, offset, size)
			has, whole, err := a.Add(partIn(t, payload), math.MaxInt64)
			if len(payload) > size || err != nil || has != int64(end) {
				t.Fatalf("a part of %d bytes for a size of %d ends at %d, and the receiver has %d: %v", len(payload), size, end, has, err)
			}
			if offset = end; string(whole) == string(m.Payload) {
				return
			}
		}
	})
}

func TestAnAssemblyRefusesWhatDoesNotAddUp(t *testing.T) {
	for name, part := range map[string]topics.Part{
		"another digest": {Digest: 1, Size: 2, Text: "{}"},
		"too much text":  {Digest: topics.DigestOf([]byte("{}")), Size: 1, Text: "{}"},
		"no size":        {Size: -1, Offset: -5, Text: "{}"},
	} {
		if _, whole, err := new(Assembly).Add(part, 100); err == nil || whole != nil {
			t.Errorf("%s: got %q, %v", name, whole, err)
		}
	}
	if _, _, err := new(Assembly).Add(topics.Part{Size: 101}, 100); !errors.Is(err, ErrTooLarge) {
		t.Errorf("over the limit: %v", err)
	}
}

func TestALargeMessageArrivesDespiteLossesAndRestarts(t *testing.T) {
	m := Message{Kind: topics.KindAssignment, Payload: []byte(strings.Repeat("0123456789", 5000))}
	load := func(string) (Message, bool) { return m, true }
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var s Sender[string]
		var a Assembly
		var whole []byte
		s.Add("large")
		for now := time.Duration(0); whole == nil; now += time.Second {
			if now > 24*time.Hour || s.Idle() {
				t.Fatalf("seed %d: after %v the message has not arrived", seed, now)
			}
			var sent [][]byte
			s.Expire(now)
			for s.HasRoom(now) && s.Send(now, 1000+random.IntN(2000), load, func(p Piece[string]) bool { sent = append(sent, p.Payload); return true }) {
			}
			for _, payload := range sent {
				switch fate := random.IntN(100); {
				case fate < 10 || whole != nil:
				case fate == 10:
					a = Assembly{}
				case fate == 11:
					s.Restart()
				default:
					var has int64
					has, whole, _ = a.Add(partIn(t, payload), math.MaxInt64)
					s.Receipt(now+time.Second, topics.Receipt{Digest: topics.DigestOf(payload), Offset: has})
				}
			}
		}
	}
}

func TestSmallMessagesPassALargeOneAndReplaceIt(t *testing.T) {
	sizes, order := map[string]int{"large": 5000, "a": 1, "b": 2}, ""
	var s Sender[string]
	send := func() bool {
		return s.Send(0, 1000, func(key string) (Message, bool) {
			return Message{Payload: []byte(strings.Repeat("x", sizes[key])), Version: uint64(sizes[key])}, true
		}, func(p Piece[string]) bool {
			if order += " " + p.Key; p.IsPart {
				order += "…"
			}
			return true
		})
	}
	s.Add("large")
	send()
	for _, key := range []string{"a", "b", "a"} {
		s.Add(key)
	}
	for range 4 {
		send()
	}
	sizes["large"] = 3
	for s.Add("large"); send(); {
	}
	if want := " large… a large… b large… large"; order != want {
		t.Errorf("sent%s, want%s", order, want)
	}
}

func TestAWindowStartsSmallAgainAfterAPause(t *testing.T) {
	s := Sender[string]{Window: Window{Heartbeat: 10 * time.Second}}
	payload := make([]byte, s.PieceSize(0))
	s.Sent(0, payload)
	s.Acked(10*time.Millisecond, topics.DigestOf(payload))
	if quick, later := s.PieceSize(time.Second), s.PieceSize(time.Minute); quick < 100*firstPiece || later != firstPiece {
		t.Errorf("a piece has %d bytes on a quick link, and %d after a pause", quick, later)
	}
}

func TestALimitNeedsTwoLossesAndIsTestedAgain(t *testing.T) {
	var l Limit
	expect := func(what string, now time.Duration, piece int) {
		t.Helper()
		if got := l.PieceSize(now); got != piece {
			t.Errorf("%s: a piece has %d bytes, want %d", what, got, piece)
		}
	}
	l.Carried(1000)
	l.Lost(0, 9000)
	expect("after one loss", 0, math.MaxInt)
	l.Lost(time.Hour, 9000)
	expect("after another, much later", time.Hour, math.MaxInt)
	l.Lost(time.Hour, 9000)
	expect("after two", time.Hour, firstPiece)
	l.Lost(time.Hour, firstPiece)
	expect("after a piece is lost too", time.Hour, firstPiece/2)
	expect("when it is due for a test", 2*time.Hour, math.MaxInt)
	l.Lost(time.Hour, 1000)
	expect("after the loss of a size that has got through", time.Hour, math.MaxInt)
}
