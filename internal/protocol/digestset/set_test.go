package digestset

import (
	"slices"
	"testing"

	"github.com/outvane/outvane/topics"
)

func digest(payloads ...string) (d topics.Digest) {
	for _, p := range payloads {
		d ^= topics.DigestOf([]byte(p))
	}
	return d
}

func holding(keys ...string) *Set[string] {
	l := &Set[string]{}
	for _, key := range keys {
		l.Put(key, key, []byte(key))
	}
	return l
}

func TestTheDigestCoversTheLatestOfEachKey(t *testing.T) {
	l := holding("a", "b", "c", "c")
	l.Put("a", "new", []byte("new"))
	l.Remove("b")
	l.Remove("absent")
	if l.Digest() != digest("new", "c") || l.Len() != 2 {
		t.Errorf("%d keys, with the digest %x", l.Len(), l.Digest())
	}
}

func TestAResend(t *testing.T) {
	l := holding("a", "b", "c")
	l.Refuse(topics.DigestOf([]byte("junk")))
	gone := l.BeginResend(topics.Index{Keys: []string{"a", "b"}, Digest: digest("a", "too large")})
	if !slices.Equal(gone, []string{"c"}) {
		t.Fatalf("gone: %v", gone)
	}
	l.Remove("c")
	l.Put("a", "a", []byte("a"))
	if _, held := l.Get("b"); !held || l.Outdated() != nil || l.Digest() == digest("a") {
		t.Error("half a resend passes for a whole one")
	}
	l.Refuse(topics.DigestOf([]byte("too large")))
	if outdated := l.Outdated(); !slices.Equal(outdated, []string{"b"}) {
		t.Fatalf("outdated: %v", outdated)
	}
	if l.Remove("b"); l.Digest() != digest("a", "too large") {
		t.Error("the digest differs from the sender's")
	}
}
