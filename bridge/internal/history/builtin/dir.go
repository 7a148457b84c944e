package builtin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// What the store's directory holds.
const (
	formatFile = "format"
	markFile   = "synced"
	probeFile  = "probe"
	tsdbDir    = "tsdb"
	damagedDir = "damaged"
	backupDir  = "backup"
)

// format changes when an older bridge would misread the directory.
const format = 1

// lockDir creates the directory, and locks it until the returned file is closed or the process ends.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return lock, nil
	}
	lock.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another bridge keeps its history in %s: stop it first", dir)
	}
	return nil, fmt.Errorf("lock %s: %w", dir, err)
}

// checkFormat accepts a format file that is missing or damaged, since there has been only one format.
func checkFormat(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if found, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && found > format {
		return fmt.Errorf("%s has format %d, and this bridge reads only %d: run the release that wrote it, or restore a backup", dir, found, format)
	}
	return nil
}

func formatText() []byte { return fmt.Appendf(nil, "%d\n", format) }

// writeSynced does not truncate first, so that rewriting the same text is safe at any moment.
func (s *Store) writeSynced(name string, text []byte) error {
	f, err := os.OpenFile(filepath.Join(s.o.Dir, name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text)
	return errors.Join(err, f.Truncate(int64(len(text))), s.o.syncFile(f), f.Close())
}

func syncPath(path string, syncFile func(*os.File) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(syncFile(f), f.Close())
}

// dirBytes returns the size of a directory's files, and skips those that a compaction removes meanwhile.
func dirBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
