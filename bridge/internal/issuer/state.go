package issuer

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
)

const stateFormat = 1

// state is what must outlast a restart. It is one document, so that a grant and the use that it spends are written together.
type state struct {
	Format int `json:"format"`
	// These three are by key id. A grant with no name is a retired device's. Changed has an entry for each device whose
	// grant has changed since it joined: the name under which it last had a certificate.
	Grants  map[string]issuerapi.Grant `json:"grants"`
	Changed map[string]string          `json:"changed"`
	Denied  map[string]deniedDevice    `json:"denied"`
	// Used counts the uses of each token, by its id.
	Used map[string]int `json:"used"`
	// Revoked has serial numbers, in hexadecimal.
	Revoked map[string]bool `json:"revoked"`

	dirty bool
	// noRoom is set while the store is too full for new devices.
	noRoom error
}

// deniedDevice is a denied device. It keeps its token's terms, so that it can still be approved.
type deniedDevice struct {
	issuerapi.JoiningDevice
	Terms       enrolment.Token `json:"terms"`
	TokenSerial []byte          `json:"tokenSerial"`
}

func cloned[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

func (s *state) clone() *state {
	return &state{Format: stateFormat, Grants: cloned(s.Grants), Changed: cloned(s.Changed), Denied: cloned(s.Denied), Used: cloned(s.Used), Revoked: cloned(s.Revoked)}
}

func serialText(serial []byte) string { return hex.EncodeToString(bytes.TrimLeft(serial, "\x00")) }

func (s *state) revokes(serial []byte) bool { return s != nil && s.Revoked[serialText(serial)] }

func (s *state) retired(g issuerapi.Grant) bool { return g.Name == "" || s.revokes(g.Serial) }

func (s *state) revokedSerials() (serials [][]byte) {
	for text := range s.Revoked {
		if serial, err := hex.DecodeString(text); err == nil {
			serials = append(serials, serial)
		}
	}
	return serials
}

// newestGrant returns the newer of the grant in a request's certificate and the one stored for its key, or nil if there is neither. s may be nil.
func (s *state) newestGrant(r request) (*issuerapi.Grant, error) {
	g := r.presentedGrant
	if s != nil {
		if stored, ok := s.Grants[r.key]; ok && (g == nil || stored.Revision > g.Revision) {
			if stored.Seconds == 0 && g != nil {
				stored.Seconds = g.Seconds
			}
			g = &stored
		}
	}
	if g != nil && s.retired(*g) {
		return nil, errRetired
	}
	return g, nil
}

func (s *state) checkToken(t token) error {
	switch {
	case s.revokes(t.serial):
		return fmt.Errorf("the join file %s is revoked", t.id)
	case s.Used[t.id] >= t.Uses:
		return fmt.Errorf("the join file %s has no use left of its %d", t.id, t.Uses)
	}
	return nil
}

// mergeKnown merges in the revocations and uses from the operator's folder. It only adds, so that restoring the folder or the state undoes nothing.
func (s *state) mergeKnown(known issuerapi.Known) {
	for _, serial := range known.Revoked {
		if !s.revokes(serial) {
			s.Revoked[serialText(serial)], s.dirty = true, true
		}
	}
	for id, used := range known.Used {
		if used > s.Used[id] {
			s.Used[id], s.dirty = used, true
		}
	}
	s.trimRetired()
}

// trimRetired cuts a retired device's grant down to what is needed to refuse its key, so that retiring never needs more room in the store.
func (s *state) trimRetired() {
	for key, g := range s.Grants {
		if g.Name != "" && s.revokes(g.Serial) {
			s.Grants[key], s.dirty = issuerapi.Grant{Revision: g.Revision, Seconds: g.Seconds}, true
			delete(s.Changed, key)
		}
	}
}

func (s *state) encode() ([]byte, error) {
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	err := errors.Join(json.NewEncoder(compressor).Encode(s), compressor.Close())
	return out.Bytes(), err
}

func decode(packed []byte) (*state, error) {
	var s state
	var text []byte
	decompressor, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		text, err = io.ReadAll(decompressor)
	}
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if s.Format > stateFormat {
		return nil, fmt.Errorf("it has the format %d, and this release reads up to %d: upgrade the bridge", s.Format, stateFormat)
	} else if err != nil {
		return nil, fmt.Errorf("it is damaged (%w): remove it, and run outvane token list, which gives the bridge the uses that the folder knows of", err)
	}
	return &s, nil
}

const storeTimeout = 20 * time.Second

// load reads the state from the store. If the store has none, the state in memory stays.
func (i *Issuer) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	packed, found, err := i.o.Store.Load(ctx)
	var s *state
	if err == nil && found {
		s, err = decode(packed)
	}
	if err != nil {
		return fmt.Errorf("reading %v: %w", i.o.Store, err)
	}
	if found {
		i.state.Store(s)
		i.noteSize(len(packed))
	}
	i.state.CompareAndSwap(nil, &state{})
	i.stale = false
	return nil
}

// noteSize stops new joins once the store is seven eighths full. The rest is for revocations and changes, which must not fail.
func (i *Issuer) noteSize(size int) {
	if size <= i.o.Store.MaxBytes()/8*7 {
		i.noRoom = nil
	} else if i.noRoom == nil {
		i.noRoom = errors.New("the bridge's record of joined devices is full: use outvane enroll, or another fleet")
		i.o.Log.Error().Err(i.noRoom).Stringer("store", i.o.Store).Int("bytes", size).Msg("no new device can join")
	}
}

// update changes a copy of the state, and keeps the copy once it is stored. If another bridge has written meanwhile, it reloads and retries.
func (i *Issuer) update(ctx context.Context, change func(*state) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	for range 3 {
		if i.stale {
			if err := i.load(ctx); err != nil {
				return err
			}
		}
		next := i.state.Load().clone()
		next.noRoom = i.noRoom
		if err := change(next); err != nil || !next.dirty {
			return err
		}
		var packed []byte
		if packed, err = next.encode(); err == nil {
			err = i.o.Store.Save(ctx, packed)
		}
		if err == nil {
			i.state.Store(next)
			i.noteSize(len(packed))
			return nil
		}
		// A write that returned an error may still have gone through.
		if i.stale = true; !errors.Is(err, ErrConflict) {
			break
		}
	}
	return fmt.Errorf("writing %v: %w", i.o.Store, err)
}
