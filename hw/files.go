package hw

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

const maxFileBytes = 16 << 20

// files reads kernel files with bare system calls. The os package would wait
// for ever on a powered-off sensor, which answers EAGAIN. Files that are read
// on every sample stay open, since opening one costs more than reading it.
type files struct {
	open func(path string, flags int, mode uint32) (int, error)

	mu   sync.Mutex
	kept map[string]int // idle descriptors: a reader takes one out while it reads. Nil once closed.
}

// readHead returns as much of the start of a file as fits in buf's capacity.
func (f *files) readHead(path string, buf []byte) ([]byte, error) {
	return f.read(path, buf, false)
}

// readAll returns all of a file, in buf if it fits.
func (f *files) readAll(path string, buf []byte) ([]byte, error) {
	return f.read(path, buf, true)
}

// number returns the integer that a file holds.
func (f *files) number(path string, base int) (int64, error) {
	var buf [32]byte
	data, err := f.readHead(path, buf[:])
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(string(bytes.TrimSpace(data)), base, 64)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}

// text returns a short file that is seldom read, cleaned, or "" if it cannot be read.
func (f *files) text(path string) string {
	fd, err := f.open(path, openFlags, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buf [1024]byte
	data, _ := fill(fd, false, buf[:], false)
	return clean(string(data))
}

// firstText returns the first of several such files that holds something.
func (f *files) firstText(paths ...string) string {
	for _, path := range paths {
		if text := f.text(path); text != "" {
			return text
		}
	}
	return ""
}

const openFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_CLOEXEC

func (f *files) read(path string, buf []byte, toEnd bool) (data []byte, err error) {
	fd, keep := f.take(path)
	if !keep {
		if fd, err = f.open(path, openFlags, 0); err != nil {
			return buf[:0], &fs.PathError{Op: "open", Path: path, Err: err}
		}
		keep = regenerates(fd)
	}
	data, err = fill(fd, keep, buf, toEnd)
	if err != nil || !keep || !f.put(path, fd) {
		unix.Close(fd)
	}
	if err != nil {
		return buf[:0], &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, nil
}

// regenerates reports whether the kernel writes the file anew for each read
// from its start. Any other file can be replaced, so it is opened each time.
func regenerates(fd int) bool {
	var st unix.Statfs_t
	return unix.Fstatfs(fd, &st) == nil && (st.Type == unix.PROC_SUPER_MAGIC || st.Type == unix.SYSFS_MAGIC)
}

func fill(fd int, rewind bool, buf []byte, toEnd bool) ([]byte, error) {
	buf = buf[:0]
	for len(buf) < maxFileBytes {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, 4096)
		}
		var n int
		var err error
		if free := buf[len(buf):cap(buf)]; rewind {
			n, err = unix.Pread(fd, free, int64(len(buf)))
		} else {
			n, err = unix.Read(fd, free)
		}
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return nil, err
		}
		buf = buf[:len(buf)+n]
		if n == 0 || !toEnd {
			return buf, nil
		}
	}
	return nil, unix.EFBIG
}

func (f *files) take(path string) (fd int, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fd, ok = f.kept[path]
	delete(f.kept, path)
	return fd, ok
}

func (f *files) put(path string, fd int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, twice := f.kept[path]; twice || f.kept == nil {
		return false
	}
	f.kept[path] = fd
	return true
}

// forget closes the idle files. Those still wanted are opened again.
func (f *files) forget() { f.replace(map[string]int{}) }

func (f *files) close() { f.replace(nil) }

func (f *files) replace(kept map[string]int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, fd := range f.kept {
		unix.Close(fd)
	}
	f.kept = kept
}

// unlessAbsent drops an error that only means that the hardware is not there, or is powered off.
func unlessAbsent(err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENODEV) || errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}
