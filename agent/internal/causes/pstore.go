package causes

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/outvane/outvane/topics"
)

const (
	// pstoreExcerpts is where the package's outvane-prepare script puts excerpts of the pstore records, which only root may read.
	pstoreExcerpts = "run/outvane-pstore"
	panicMark      = "Kernel panic - not syncing: "
	maxRecordBytes = 4 << 20
	maxPanics      = 4096
)

// pstore is what the kernel has kept of its panics. A record may be of any earlier boot.
type pstore struct {
	// panics are keyed by a digest of the record, and hold the kernel's reason, if that record has it.
	panics map[topics.Digest]string
	// complete is true if no record can have been missed.
	complete bool
	// working is true if a panic would have left a record that the agent can see.
	working bool
	// excerpts is true if the records come from pstoreExcerpts. An excerpt's digest differs from its original's.
	excerpts bool
}

func (h Host) readPstore() pstore {
	p := pstore{panics: map[topics.Digest]string{}, complete: true}
	// In this order, a record that systemd-pstore is just moving is found in one or the other.
	dirs := []string{filepath.Join(h.Sys, "fs/pstore"), filepath.Join(h.Root, "var/lib/systemd/pstore")}
	var mount unix.Statfs_t
	backend := text(h.Sys, "module/pstore/parameters/backend")
	// A container may see the kernel's backend, and not its file system or the machine's archive.
	p.working = backend != "" && backend != "(null)" && filepath.Clean(h.Sys) == filepath.Join(h.Root, "sys") &&
		unix.Statfs(dirs[0], &mount) == nil && mount.Type != unix.SYSFS_MAGIC
	if p.excerpts = exists(h.Root, pstoreExcerpts, "done"); p.excerpts {
		dirs = []string{filepath.Join(h.Root, pstoreExcerpts)}
	}
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				err = p.read(path)
			}
			p.complete = p.complete && (err == nil || errors.Is(err, fs.ErrNotExist))
			return nil
		})
	}
	return p
}

func (p *pstore) read(path string) error {
	name := filepath.Base(path)
	if !strings.HasPrefix(name, "dmesg-") && !strings.HasPrefix(name, "console-") {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	record, err := io.ReadAll(io.LimitReader(file, maxRecordBytes))
	_, after, found := bytes.Cut(record, []byte(panicMark))
	reason, _, _ := bytes.Cut(after, []byte("\n"))
	switch {
	case len(p.panics) >= maxPanics:
		p.complete = false
	case strings.HasSuffix(name, ".enc.z"): // the kernel could not unpack it
		p.panics[topics.DigestOf(record)] = unreadable
	case found || bytes.HasPrefix(record, []byte("Panic#")): // an Oops alone does not end a boot
		p.panics[topics.DigestOf(record)] = strings.TrimSpace(string(reason[:min(len(reason), 200)]))
	}
	return err
}

// unreadable stands for the reason of a record that may or may not be of a panic.
const unreadable = "\x00"
