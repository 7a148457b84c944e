package topics

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
)

// Digest identifies a payload, byte for byte. The digest of a set of payloads
// is the XOR of theirs, so the empty set's is zero. In JSON it is hexadecimal.
type Digest uint64

// DigestOf returns the first eight bytes of the payload's SHA-256.
func DigestOf(payload []byte) Digest {
	sum := sha256.Sum256(payload)
	return Digest(binary.BigEndian.Uint64(sum[:]))
}

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(d), 16), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*d = Digest(n)
	return err
}

// Digests summarise what a device holds. Where the bridge's own digests differ, it
// asks for the state or the reports again, or sends the assignments again.
type Digests struct {
	State       Digest `json:"state,omitempty"`
	Reports     Digest `json:"reports,omitempty"`
	Assignments Digest `json:"assignments,omitempty"`
	// Sending is true while reports that the bridge may lack still wait for the link.
	Sending bool `json:"sending,omitempty"`
}

// Index starts a resend of reports or assignments. The receiver forgets every
// key that the index does not list.
type Index struct {
	Keys []string `json:"keys"`
	// Digest is that of the whole set, once the messages that follow have arrived.
	Digest Digest `json:"digest"`
}

// Resync asks a device to send its state, its reports or its list of assignments again.
type Resync struct {
	State   bool `json:"state,omitempty"`
	Reports bool `json:"reports,omitempty"`
	// Assigned asks for the list of what the device holds.
	Assigned bool `json:"assigned,omitempty"`
	// Seq, if Reports is set, is the number of the sample whose digest differed.
	Seq uint64 `json:"seq,omitempty"`
	// Held has the digest of each report that the bridge held at that sample, by [Report.Key]. The device need send only what differs.
	Held map[string]Digest `json:"held,omitempty"`
	// Parts says that the bridge accepts parts, receipts, and several batches at once.
	Parts bool `json:"parts,omitempty"`
}
