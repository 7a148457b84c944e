package boltfile

import (
	"bytes"
	"errors"
	"os"
	"testing"
)

func freeList(id, pages uint64, free []uint64) []byte {
	p := native.AppendUint16(native.AppendUint64(nil, id), freelistPage)
	p = native.AppendUint32(native.AppendUint16(p, uint16(min(len(free), 0xFFFF))), uint32(pages-1))
	if len(free) >= 0xFFFF {
		p = native.AppendUint64(p, uint64(len(free)))
	}
	for _, id := range free {
		p = native.AppendUint64(p, id)
	}
	return p
}

// withStaleFreeList returns a file whose free list is well formed and names pages
// in use, as when a card loses the write of that page and keeps an older list.
func withStaleFreeList(t *testing.T, free ...uint64) (f *File, content []byte) {
	f, _ = filled(t, 15) // the leaves are pages 4 to 7, their branch 8, the root 9 and the free list 10
	content, err := os.ReadFile(f.path)
	must(t, err)
	copy(content[10*pageSize:], freeList(10, 1, free))
	must(t, os.WriteFile(f.path, content, 0o600))
	return f, content
}

var twoLeaves = map[string][]byte{longKey(0): {1}, longKey(5): {1}}

func TestStaleFreeListIsFoundBeforeItCostsAPage(t *testing.T) {
	for id := uint64(4); id <= 10; id++ {
		f, before := withStaleFreeList(t, id)
		for what, err := range map[string]error{"release": f.punchFreePages(), "write": f.Write(twoLeaves)} {
			if !errors.Is(err, ErrDamaged) {
				t.Errorf("page %d: %s gave %v", id, what, err)
			}
		}
		after, err := os.ReadFile(f.path)
		must(t, err)
		if !bytes.Equal(after, before) {
			t.Errorf("page %d: the file changed", id)
		}
	}
}

// bbolt takes page 5 and then frees it, panics at page 8, and panics again in its rollback.
func TestPanicInRollbackIsDamage(t *testing.T) {
	f, _ := withStaleFreeList(t, 5, 6, 8)
	if err := update(f.path, twoLeaves, false); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

// bbolt sizes the list before it takes the list's own pages out of it.
func TestFreeListOfGigabytesHasRoomToSpare(t *testing.T) {
	const pages = 600
	free := make([]uint64, (pages-1)*pageSize/8-pages)
	for i := range free {
		free[i] = uint64(1000 + i)
	}
	content := append(make([]byte, 2*pageSize), freeList(2, pages, free)...)
	tree := &tree{file: bytes.NewReader(content), meta: meta{freelist: 2, pages: 1 << 20}}
	if tree.checkFreeList(); tree.damage != nil || len(tree.free) != len(free) {
		t.Errorf("read %d of %d pages: %v", len(tree.free), len(free), tree.damage)
	}
}
