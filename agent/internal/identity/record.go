package identity

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/topics"
)

const (
	recordFile  = "identity.yaml"
	newFile     = recordFile + ".new"
	damagedFile = recordFile + ".damaged"

	// format changes when an older agent would misread the file, or lose a part of it by writing it again.
	format = 1
)

// head is what every format of the file begins with.
type head struct {
	Format int `yaml:"format"`
}

// record is all that outlasts a restart. It is one file, so that no crash can leave half of a change.
// The values that it points to are replaced, and never modified.
type record struct {
	// Kept are the last credentials that worked, or the first that the device was given.
	Kept *credentials `yaml:"kept,omitempty"`
	// Order is a move order that has yet to be followed.
	Order *topics.Move `yaml:"order,omitempty"`
	// Key and Join are there while the device joins.
	Key  string         `yaml:"key,omitempty"`
	Join *bundle.Bundle `yaml:"join,omitempty"`
}

var errDamaged = errors.New("is damaged")

func readRecord(disk Disk) (r record, err error) {
	text, err := disk.ReadFile(recordFile)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return r, err
	}
	// This comes first, since a newer file could pass for a damaged one.
	if h := (head{}); yaml.Unmarshal(text, &h) == nil && h.Format > format {
		return r, fmt.Errorf("%s has the format %d, and this release reads up to %d: upgrade the agent", recordFile, h.Format, format)
	}
	switch err = yaml.Unmarshal(text, &r); {
	case err != nil:
	case r.Kept != nil:
		err = r.Kept.Bundle.Validate()
	case r.Join != nil:
		err = r.Join.Validate()
	default:
		err = errors.New("it holds no bundle")
	}
	if err != nil {
		return record{}, fmt.Errorf("%s %w: %w", recordFile, errDamaged, err)
	}
	return r, nil
}

// LastGood returns the bundle that the device would connect with, whatever has become of the operator's file.
func LastGood(disk Disk) (bundle.Bundle, bool) {
	switch r, _ := readRecord(disk); {
	case r.Kept != nil:
		return r.Kept.Bundle, true
	case r.Join != nil:
		return *r.Join, true
	}
	return bundle.Bundle{}, false
}

// saving is the record as it was last written to the disk, and the retry state of the next write.
type saving struct {
	attempts
	saved record
	// forbidden blocks all writes, to protect a file that could not be read and may hold the only key.
	forbidden bool
}

func (m *Machine) load() (err error) {
	if m.record, err = readRecord(m.o.Disk); errors.Is(err, errDamaged) {
		m.o.Log.Error().Err(err).Msg("starting again from the bundle or the join file; the damaged file is kept as " + damagedFile)
		err = m.o.Disk.Rename(recordFile, damagedFile)
	}
	if err != nil {
		err = fmt.Errorf("the stored identity cannot be read: %w", err)
		m.saving.forbidden = true
		m.warnOnce(&m.saving.problem, err.Error(), "no renewal will outlast this run")
	}
	m.saving.saved = m.record
	return err
}

// save writes the record if it has changed, without the lock, and returns when to try again.
func (m *Machine) save() time.Duration {
	m.mu.Lock()
	r, s := m.record, m.saving
	m.mu.Unlock()
	if r == s.saved || s.forbidden {
		return never
	} else if wait := m.until(s.next); wait > 0 {
		return wait
	}
	err := writeRecord(m.o.Disk, r)
	m.mu.Lock()
	defer m.unlock()
	if err == nil {
		m.saving = saving{saved: r}
		return never
	}
	m.warnOnce(&m.saving.problem, "the identity cannot be saved: "+err.Error(), "a restart would go back to what the disk holds; will keep trying")
	m.scheduleRetry(&m.saving.attempts, m.saving.doubled(firstRetry, time.Hour))
	return m.until(m.saving.next)
}

func writeRecord(disk Disk, r record) error {
	text, err := yaml.Marshal(struct {
		head   `yaml:",inline"`
		record `yaml:",inline"`
	}{head{format}, r})
	if err != nil {
		return err
	}
	text = append([]byte("# This device's identity, which outvane-agent keeps. It holds a private key: leave it out of any image.\n"), text...)
	if err := cmp.Or(disk.WriteFile(newFile, text), disk.Sync(newFile)); err != nil {
		return err
	}
	if err := disk.Rename(newFile, recordFile); err != nil {
		return err
	}
	return disk.Sync(".")
}
