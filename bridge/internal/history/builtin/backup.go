package builtin

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// ErrBackupRunning is from a second backup at the same time.
var ErrBackupRunning = errors.New("another backup is running")

// Backup writes a tar file that unpacks to a store's directory. It holds every record that was acked before the call.
func (s *Store) Backup(ctx context.Context, w io.Writer) error {
	if !s.backingUp.TryLock() {
		return ErrBackupRunning
	}
	defer s.backingUp.Unlock()
	dir := filepath.Join(s.o.Dir, backupDir)
	defer os.RemoveAll(dir)
	if err := s.snapshot(ctx, dir); err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	if err := archive.AddFS(os.DirFS(dir)); err != nil {
		return err
	}
	return archive.Close()
}

// snapshot hard-links the blocks into dir, and writes the head there as one more block.
func (s *Store) snapshot(ctx context.Context, dir string) error {
	db, err := s.acquire(ctx)
	if err != nil {
		return UnavailableError{err}
	}
	defer db.release()
	if err := errors.Join(db.failed(), s.probeDisk()); err != nil {
		return UnavailableError{err}
	}
	// The TSDB's snapshot leaves out late points that are not yet in blocks.
	if err := db.CompactOOOHead(ctx); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, tsdbDir), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, formatFile), formatText(), 0o600); err != nil {
		return err
	}
	return db.Snapshot(filepath.Join(dir, tsdbDir), db.Head().MinTime() <= db.Head().MaxTime())
}
