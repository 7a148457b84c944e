package flow

import (
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

// Message is a whole payload, and the kind of its topic.
type Message struct {
	Kind    topics.Kind
	Payload []byte
	// Version distinguishes a key's newer message from the one that is on its way in parts.
	Version uint64
}

// Piece is what goes on the link for a key: its whole message, or a part of that.
type Piece[K comparable] struct {
	Key   K
	Whole Message
	// Payload is the whole message's, unless IsPart.
	Payload []byte
	IsPart  bool
	// Last is true if nothing of the message is left to send.
	Last bool
}

// Sender sends state through a [Window]. It queues keys and not messages, so the latest wins.
// One large message at a time goes in parts, which take turns with the small messages.
// It does not retransmit a lost message: the digests reveal the loss. The zero value is ready.
type Sender[K comparable] struct {
	Window
	waiting      []K
	waitingLarge []K
	transfer     *transfer[K]
	partsTurn    bool
}

// A transfer is a message that goes in parts. It outlasts a connection.
type transfer[K comparable] struct {
	key K
	Message
	digest      topics.Digest
	sent, acked int
}

// Add queues a key. Its message is loaded only when its turn comes.
func (s *Sender[K]) Add(key K) {
	if !slices.Contains(s.waiting, key) {
		s.waiting = append(s.waiting, key)
	}
}

// AddFirst is like [Sender.Add], but puts the key at the front of the queue.
func (s *Sender[K]) AddFirst(key K) { s.waiting = slices.Insert(without(s.waiting, key), 0, key) }

// Waiting reports whether anything could be sent now, given room.
func (s *Sender[K]) Waiting() bool {
	if t := s.transfer; t != nil {
		return len(s.waiting) > 0 || t.sent < len(t.Payload)
	}
	return len(s.waiting)+len(s.waitingLarge) > 0
}

// Idle reports whether all is sent and acknowledged.
func (s *Sender[K]) Idle() bool { return !s.Waiting() && s.transfer == nil && len(s.inFlight) == 0 }

// InParts returns the key whose message is on its way in parts.
func (s *Sender[K]) InParts() (key K, found bool) {
	if s.transfer == nil {
		return key, false
	}
	return s.transfer.key, true
}

// DropParts gives up the message that is on its way in parts.
func (s *Sender[K]) DropParts() { s.transfer = nil }

// Send publishes the next piece, of at most size bytes, and reports whether it did. The callback load returns
// a key's message, or false if the key no longer has one. A piece that publish refuses is offered again.
func (s *Sender[K]) Send(now time.Duration, size int, load func(K) (Message, bool), publish func(Piece[K]) bool) bool {
	for s.Waiting() {
		t := s.transfer
		if t != nil && t.sent < len(t.Payload) && (s.partsTurn || len(s.waiting) == 0) {
			return s.sendPart(now, size, publish)
		}
		queue := s.waiting
		if t == nil && len(s.waitingLarge) > 0 {
			queue = s.waitingLarge
		}
		key := queue[0]
		m, found := load(key)
		switch {
		case !found, t != nil && t.key == key && t.Version == m.Version:
		case len(m.Payload) <= size:
			if !publish(Piece[K]{Key: key, Whole: m, Payload: m.Payload, Last: true}) {
				return false
			}
			if t != nil && t.key == key {
				s.transfer = nil // otherwise the older version, in parts, would arrive last
			}
			s.Sent(now, m.Payload)
			s.remove(key)
			s.partsTurn = true
			return true
		case t == nil:
			s.transfer = &transfer[K]{key: key, Message: m, digest: topics.DigestOf(m.Payload)}
		default:
			if s.waiting = without(s.waiting, key); !slices.Contains(s.waitingLarge, key) {
				s.waitingLarge = append(s.waitingLarge, key)
			}
			continue
		}
		s.remove(key)
	}
	return false
}

func (s *Sender[K]) sendPart(now time.Duration, size int, publish func(Piece[K]) bool) bool {
	t := s.transfer
	payload, end := cut(t.Message, t.digest, t.sent, size)
	if !publish(Piece[K]{Key: t.key, Whole: t.Message, Payload: payload, IsPart: true, Last: end == len(t.Payload)}) {
		return false
	}
	s.Sent(now, payload)
	f := &s.inFlight[len(s.inFlight)-1]
	f.whole, f.end, t.sent, s.partsTurn = t.digest, end, end, false
	return true
}

func (s *Sender[K]) remove(key K) {
	s.waiting, s.waitingLarge = without(s.waiting, key), without(s.waitingLarge, key)
}

func without[K comparable](keys []K, key K) []K {
	if keys = slices.DeleteFunc(keys, func(k K) bool { return k == key }); len(keys) == 0 {
		return nil
	}
	return keys
}

// Acked notes that a message, and all before it, has crossed the link. It reports whether the message was still in flight.
func (s *Sender[K]) Acked(now time.Duration, digest topics.Digest) bool {
	acked := s.removeAcked(now, digest)
	for _, f := range acked {
		if t := s.transfer; t != nil && t.digest == f.whole {
			s.advance(max(t.acked, f.end))
		}
	}
	return len(acked) > 0
}

// Receipt is [Sender.Acked] for a receiver that says how many bytes of the transfer it has.
// That is fewer than were sent if it missed a part, and can be more if it had some already.
func (s *Sender[K]) Receipt(now time.Duration, r topics.Receipt) bool {
	t := s.transfer
	i := slices.IndexFunc(s.inFlight, func(f sentMessage) bool { return f.digest == r.Digest })
	if i < 0 || t == nil || s.inFlight[i].whole != t.digest {
		return s.Acked(now, r.Digest)
	}
	has, end := int(min(max(r.Offset, 0), int64(len(t.Payload)))), s.inFlight[i].end
	s.removeAcked(now, r.Digest)
	if has < end {
		t.sent = has
		for i := range s.inFlight {
			s.inFlight[i].whole = 0 // these parts come after the same gap, so their receipts must not rewind again
		}
	}
	s.advance(has)
	return true
}

func (s *Sender[K]) advance(acked int) {
	t := s.transfer
	if t.acked, t.sent = acked, max(t.sent, acked); acked == len(t.Payload) {
		s.transfer = nil
	}
}

// Restart is for a new connection: nothing is in flight, and parts go on from the last that was acknowledged.
func (s *Sender[K]) Restart() {
	s.inFlight, s.pieceSize, s.timeouts = nil, min(s.pieceSize, firstPiece), 0
	if s.size = s.pieceSize; s.transfer != nil {
		s.transfer.sent = s.transfer.acked
	}
}

// Expire gives up what is in flight if its deadline has passed, and reports whether it did. The next timeout is twice as long.
func (s *Sender[K]) Expire(now time.Duration) bool {
	deadline, waiting := s.Deadline()
	if !waiting || now < deadline {
		return false
	}
	timeouts := s.timeouts + 1
	s.Restart()
	s.timeouts, s.pieceSize, s.size = timeouts, minPiece, minPiece
	return true
}
