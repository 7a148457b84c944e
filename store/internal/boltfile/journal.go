package boltfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	journalName = "buffer.journal"
	// maxJournalBytes is far more than a store writes, and bounds the memory that a foreign file can take.
	maxJournalBytes = 1 << 20
)

func (f *File) journalPath() string { return filepath.Join(filepath.Dir(f.path), journalName) }

// ReadJournal returns the journal. If some pages cannot be read, it returns zeros in their place, and ErrReadFailed.
func (f *File) ReadJournal() (data []byte, failure error) {
	file, err := os.Open(f.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrReadFailed, err)
	}
	defer file.Close()
	for len(data) < maxJournalBytes {
		block := make([]byte, pageSize)
		n, err := file.ReadAt(block, int64(len(data)))
		if errors.Is(err, io.EOF) {
			return append(data, block[:n]...), failure
		} else if err != nil {
			failure = fmt.Errorf("%w: %w", ErrReadFailed, err)
		}
		data = append(data, block...)
	}
	return data, failure
}

// WriteJournal writes durably at an offset. It fails if the file ends before the offset.
func (f *File) WriteJournal(offset int64, data []byte) error {
	file, err := os.OpenFile(f.journalPath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < offset {
		return fmt.Errorf("%s was cut short", file.Name())
	}
	dropCache(file)
	if _, err := file.WriteAt(data, offset); err != nil {
		return err
	}
	if err := syncData(file); err != nil || offset > 0 {
		return err
	}
	return syncPath(filepath.Dir(f.path)) // the file may be new
}

// Remove deletes the files of a directory's buffer.
func Remove(dir string) error {
	for _, name := range []string{journalName, fileName, fileName + newSuffix, fileName + damagedSuffix} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
