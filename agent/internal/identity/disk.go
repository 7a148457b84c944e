package identity

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Disk is one directory. A power cut loses what is not synced, and "." is the directory itself.
type Disk interface {
	ReadFile(name string) ([]byte, error)
	WriteFile(name string, content []byte) error
	Sync(name string) error
	Rename(from, to string) error
}

// Dir is the [Disk] at a path.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// ReadFile implements [Disk].
func (d Dir) ReadFile(name string) ([]byte, error) { return os.ReadFile(d.path(name)) }

// WriteFile implements [Disk]. Only the owner can read the file.
func (d Dir) WriteFile(name string, content []byte) error {
	// An existing file would keep its mode.
	if err := d.remove(name); err != nil {
		return err
	}
	return os.WriteFile(d.path(name), content, 0o600)
}

// Sync implements [Disk].
func (d Dir) Sync(name string) error {
	file, err := os.Open(d.path(name))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Rename implements [Disk].
func (d Dir) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }

func (d Dir) remove(name string) error {
	if err := os.Remove(d.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// OnlyCopy returns the device's name if the directory holds what the operator's file cannot
// give back: the key of a device that has joined, a renewed certificate, or a new broker.
func (d Dir) OnlyCopy() (name string, err error) {
	r, err := readRecord(d)
	if r.Kept != nil && (r.Kept.FromBridge || r.Kept.Moved) {
		return nameOf(r.Kept.Bundle), nil
	} else if errors.Is(err, errDamaged) {
		return "", nil
	}
	return "", err
}

// Forget deletes every file that may hold a key.
func (d Dir) Forget() error {
	return errors.Join(d.remove(recordFile), d.remove(newFile), d.remove(damagedFile))
}
