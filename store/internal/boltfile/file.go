// Package boltfile is a store.Disk on a bbolt file that may be damaged at any time.
//
// bbolt trusts its file: a bad page can make it recurse or allocate without end, which
// recover cannot catch. So reads go through a small reader that validates each page, and
// bbolt writes only after that reader has validated the pages that bbolt will follow.
package boltfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	// ErrLocked means that another File has the directory open.
	ErrLocked = errors.New("another agent is using it: stop that one, or give each a data directory of its own")
	// ErrDamaged means that some of the file cannot be read. Only Replace cures it.
	ErrDamaged = errors.New("the buffer file is damaged")
	// ErrReadFailed means that the disk failed to read a part of a file. A later read may succeed.
	ErrReadFailed = errors.New("the disk failed to read the buffer")
)

const (
	fileName      = "buffer.db"
	newSuffix     = ".new"
	damagedSuffix = ".damaged"
	bucketName    = "outvane"
)

// File is the buffer file of one directory. It is opened anew for each call, so
// that neither a failure nor a memory map outlasts a call.
type File struct {
	path string
	dir  *os.File // holds the lock; nil while the directory cannot be made
}

// Open locks dir, which it creates if need be. A disk that is full, read-only or
// failing is no error: each later call tries again.
func Open(dir string) (*File, error) {
	f := &File{path: filepath.Join(dir, fileName)}
	err := f.lock()
	for _, fault := range []error{nil, syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO} {
		if errors.Is(err, fault) {
			return f, nil
		}
	}
	return nil, err
}

// lock locks the directory itself, which needs no write and outlasts a Replace.
func (f *File) lock() error {
	if f.dir != nil {
		return nil
	}
	path := filepath.Dir(f.path)
	if err := os.MkdirAll(path, 0o750); err != nil {
		return err
	}
	const writable = 2
	if err := syscall.Access(path, writable); errors.Is(err, fs.ErrPermission) {
		return err
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return ErrLocked
		}
		return fmt.Errorf("lock: %w", err)
	}
	f.dir = dir
	return nil
}

// relock is lock, but moves the lock to the new directory if the old one was removed or mounted over.
func (f *File) relock() error {
	if f.dir != nil {
		held, _ := f.dir.Stat()
		if now, _ := os.Stat(filepath.Dir(f.path)); !os.SameFile(held, now) {
			f.dir.Close()
			f.dir = nil
		}
	}
	return f.lock()
}

// Close releases the directory.
func (f *File) Close() error {
	if f.dir == nil {
		return nil
	}
	return f.dir.Close()
}

// Size returns the length of the file, or zero if that is unknown.
func (f *File) Size() int64 {
	info, err := os.Stat(f.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// Scan yields the entries from a key on. It reads on past bad pages, and then returns ErrDamaged.
func (f *File) Scan(from string, yield func(key string, value []byte) bool) error {
	err := f.read(func(t *tree) { t.scan([]byte(from), yield) })
	// If the disk is too full to create the directory, the buffer is empty.
	if f.missing(err) || f.dir == nil && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		return nil
	}
	return err
}

func (f *File) missing(err error) bool { return f.dir != nil && errors.Is(err, fs.ErrNotExist) }

func (f *File) read(use func(*tree)) error {
	if err := f.lock(); err != nil {
		return err
	}
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	t, err := openTree(file)
	if err != nil {
		return err
	}
	use(t)
	return t.damage
}

// Write applies a batch in one transaction. A nil value deletes.
func (f *File) Write(batch map[string][]byte) error {
	keys := slices.Sorted(maps.Keys(batch))
	err := f.read(func(t *tree) { t.checkForWrite(keys) })
	if f.missing(err) {
		return f.Replace(false, func(write func(map[string][]byte) error) error { return write(batch) })
	}
	if err != nil {
		return err
	}
	return update(f.path, batch, true)
}

// Replace fills a new file and renames it into place. So the file is never empty or
// half written, and an empty or truncated file must have been damaged.
func (f *File) Replace(setAside bool, fill func(write func(batch map[string][]byte) error) error) error {
	if err := f.relock(); err != nil {
		return err
	}
	next := f.path + newSuffix
	os.Remove(next) // left by a power cut
	defer os.Remove(next)
	if setAside {
		// The damaged file is kept for diagnosis, if the file system has hard links.
		os.Remove(f.path + damagedSuffix)
		_ = os.Link(f.path, f.path+damagedSuffix)
	} else {
		_ = f.punchFreePages() // not every file system can punch holes
	}
	if err := fill(func(batch map[string][]byte) error { return update(next, batch, false) }); err != nil {
		return err
	}
	if err := syncPath(next); err != nil {
		return err
	}
	if err := os.Rename(next, f.path); err != nil {
		return err
	}
	return syncPath(filepath.Dir(f.path))
}

// punchFreePages hands the free pages back to the file system. Without it, a buffer
// that has filled its disk would never find room for the smaller file that replaces it.
func (f *File) punchFreePages() error {
	var free []uint64
	if err := f.read(func(t *tree) { t.checkAll(); free = t.free }); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for len(free) > 0 {
		n := 1
		for n < len(free) && free[n] == free[n-1]+1 {
			n++
		}
		if err := punchHole(file, int64(free[0])*pageSize, int64(n)*pageSize); err != nil {
			return err
		}
		free = free[n:]
	}
	return nil
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// update runs one bbolt transaction, and turns a panic or a fault in the memory map into ErrDamaged.
func update(path string, batch map[string][]byte, sync bool) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		PageSize: pageSize, NoSync: !sync, NoGrowSync: !sync, NoStatistics: true,
		Timeout: time.Nanosecond, // never wait for a lock
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return fmt.Errorf("%s is locked by another program: %w", path, err)
	} else if err != nil {
		return err
	}
	db.AllocSize = 512 << 10
	// Not db.Update: after a panic its rollback reads the file again, and can
	// panic with the locks held that Close waits for.
	tx, err := db.Begin(true)
	if err != nil {
		db.Close()
		return err
	}
	defer func() {
		_ = tx.Rollback() // if this panics too, Close must not run, so the two share one defer
		db.Close()
	}()
	bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
	if err != nil {
		return err
	}
	bucket.FillPercent = 1 // records arrive in order
	for _, key := range slices.Sorted(maps.Keys(batch)) {
		if value := batch[key]; value == nil {
			err = bucket.Delete([]byte(key))
		} else {
			err = bucket.Put([]byte(key), value)
		}
		if err != nil {
			return err
		}
	}
	return tx.Commit()
}
