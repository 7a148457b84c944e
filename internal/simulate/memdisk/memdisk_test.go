package memdisk

import (
	"errors"
	"syscall"
	"testing"
)

// The store's contract suite covers the rest.
func TestFaultsChangeNothingAndHeal(t *testing.T) {
	d, batch := New(), map[string][]byte{"key": []byte("value")}
	entries := 0
	count := func(string, []byte) bool { entries++; return true }

	d.Fail(syscall.ENOSPC)
	for _, err := range []error{
		d.Write(batch),
		d.Replace(false, func(write func(map[string][]byte) error) error { return write(batch) }),
	} {
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("a write to a full disk gave %v", err)
		}
	}
	if err := d.Scan("", count); err != nil || entries != 0 || d.Writes() != 0 {
		t.Errorf("a full disk gave %v, with %d entries and %d writes", err, entries, d.Writes())
	}

	d.Fail(nil)
	d.FailReads(syscall.EIO)
	if err := errors.Join(d.Write(batch), d.Scan("", count)); !errors.Is(err, syscall.EIO) || entries != 0 {
		t.Errorf("an unreadable disk gave %v and %d entries", err, entries)
	}
	d.FailReads(nil)
	if err := d.Scan("", count); err != nil || entries != 1 || d.Writes() != 1 {
		t.Errorf("a healed disk gave %v, with %d entries and %d writes", err, entries, d.Writes())
	}
}
