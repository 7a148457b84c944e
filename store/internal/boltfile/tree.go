package boltfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sort"
	"sync"
)

// maxDepth is far beyond any real tree, and ends a cycle.
const maxDepth = 16

// tree reads the newest commit of a bbolt file, and validates every page that it uses.
type tree struct {
	file   io.ReaderAt
	meta   meta
	free   []uint64 // sorted; empty until checkFreeList
	damage error    // the first found
}

var buffers = sync.Pool{New: func() any { return new([pageSize]byte) }}

func openTree(file *os.File) (*tree, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return newTree(file, info.Size())
}

func newTree(file io.ReaderAt, size int64) (*tree, error) {
	t := &tree{file: file}
	unreadable := 0
	for id := range uint64(2) {
		p := make(page, headerSize+64)
		if _, err := file.ReadAt(p, int64(id)*pageSize); err != nil && !errors.Is(err, io.EOF) {
			// One unreadable meta page is damage. If both are unreadable, the whole disk may be unavailable.
			if unreadable++; unreadable == 2 {
				return nil, err
			}
			t.readFailed(err)
		}
		// Past a bad meta page, bbolt would silently fall back one commit. This falls back too, but reports the damage.
		if m, ok := p.meta(id); !ok {
			t.markBad(id)
		} else if m.commit >= t.meta.commit {
			t.meta = m
		}
	}
	if pages := uint64(size) / pageSize; pages < t.meta.pages {
		t.markBad(pages)
		t.meta.pages = pages
	}
	return t, nil
}

func (t *tree) markBad(id uint64) {
	if t.damage == nil {
		t.damage = fmt.Errorf("%w at page %d", ErrDamaged, id)
	}
}

// load reads a page into buf, or into new memory if it overflows. It returns nil for a bad page.
// An unreadable page counts as bad: a meta page could be read, so the disk itself is there.
func (t *tree) load(id uint64, buf page, length func(page) (uint64, bool)) page {
	if id < 2 || id >= t.meta.pages || !t.readAt(buf, id) || buf.id() != id || buf.overflow() >= t.meta.pages-id || t.listedFree(buf) {
		t.markBad(id)
		return nil
	}
	// The page's content and its overflow count must agree on the size before any memory is allocated.
	size, ok := length(buf)
	room := (buf.overflow() + 1) * pageSize
	slack := 2*pageSize + 8*buf.overflow() // bbolt sizes a free list before it takes the list's own pages out
	if !ok || size > room || size+slack < room || room > 1<<30 {
		t.markBad(id)
		return nil
	}
	if size <= pageSize {
		return buf
	}
	whole := make(page, size)
	if copy(whole, buf); !t.readAt(whole[pageSize:], id+1) {
		t.markBad(id)
		return nil
	}
	return whole
}

func (t *tree) readAt(buf []byte, id uint64) bool {
	_, err := t.file.ReadAt(buf, int64(id)*pageSize)
	if err != nil && !errors.Is(err, io.EOF) {
		t.readFailed(err)
	}
	return err == nil
}

func (t *tree) readFailed(err error) {
	t.damage = fmt.Errorf("%w: %w: %w", ErrDamaged, ErrReadFailed, err)
}

// walker holds the callbacks of a walk.
type walker struct {
	// enter reports whether to read the given child of a branch.
	enter func(branch page, child int, limit []byte) bool
	// leaf reports whether to go on.
	leaf func(page) bool
}

// walk visits the leaves of our bucket in order, and passes over bad pages.
func (t *tree) walk(w walker) {
	buf := buffers.Get().(*[pageSize]byte)
	defer buffers.Put(buf)
	top := t.load(t.meta.root, buf[:], page.length)
	if top == nil || top.kind() != leafPage || top.count() != 1 || top.flags(0) != bucketFlag ||
		string(top.key(0)) != bucketName || len(top.value(0)) < bucketSize {
		t.markBad(t.meta.root)
		return
	}
	bucket := top.value(0)
	if root := native.Uint64(bucket); root != 0 {
		t.descend(w, root, nil, nil, maxDepth)
		return
	}
	// A small bucket has its one leaf inline.
	if leaf := page(bucket[bucketSize:]); len(leaf) >= headerSize && leaf.kind() == leafPage {
		if size, ok := leaf.length(); ok && size <= uint64(len(leaf)) && leaf.ordered(nil, nil) {
			w.leaf(leaf)
			return
		}
	}
	t.markBad(t.meta.root)
}

func (t *tree) descend(w walker, id uint64, first, limit []byte, depth int) (more bool) {
	buf := buffers.Get().(*[pageSize]byte)
	defer buffers.Put(buf)
	p := t.load(id, buf[:], page.length)
	if p == nil || depth == 0 || !p.ordered(first, limit) {
		t.markBad(id)
		return true
	}
	if p.kind() == leafPage {
		return w.leaf(p)
	}
	for i := range p.count() {
		if w.enter(p, i, limit) && !t.descend(w, p.child(i), p.key(i), p.keyOr(i+1, limit), depth-1) {
			return false
		}
	}
	return true
}

// keyOr returns key i, or limit if i is past the page's last key.
func (p page) keyOr(i int, limit []byte) []byte {
	if i < p.count() {
		return p.key(i)
	}
	return limit
}

func (t *tree) scan(from []byte, yield func(key string, value []byte) bool) {
	t.walk(walker{
		enter: func(p page, i int, _ []byte) bool { return i+1 == p.count() || bytes.Compare(p.key(i+1), from) > 0 },
		leaf: func(p page) bool {
			for i := range p.count() {
				if bytes.Compare(p.key(i), from) >= 0 && !yield(string(p.key(i)), p.value(i)) {
					return false
				}
			}
			return true
		},
	})
}

// checkForWrite reads every page that bbolt may follow to change the sorted keys:
// the free list, the paths to the keys, and the neighbours that it may merge them with.
func (t *tree) checkForWrite(keys []string) {
	t.checkFreeList()
	t.walk(walker{
		enter: func(p page, i int, limit []byte) bool {
			if i == 0 || i+1 == p.count() {
				return true // a neighbour may be under the next branch
			}
			n := sort.SearchStrings(keys, string(p.key(i-1)))
			end := p.keyOr(i+2, limit)
			return i == 1 && n > 0 || n < len(keys) && (end == nil || keys[n] < string(end))
		},
		leaf: func(p page) bool {
			for i := range p.count() {
				if p.flags(i) != 0 {
					t.markBad(p.id())
				}
			}
			return t.damage == nil
		},
	})
}

// checkAll reads the free list and every page in use.
func (t *tree) checkAll() {
	t.checkFreeList()
	t.scan(nil, func(string, []byte) bool { return true })
}

// checkFreeList reads the free list. From then on a page that is in use and also
// listed is bad: the list is stale, and bbolt would write over that page.
func (t *tree) checkFreeList() {
	var start, end uint64
	p := t.load(t.meta.freelist, make(page, pageSize), func(p page) (uint64, bool) {
		count := uint64(p.count())
		if start = headerSize; count == 0xFFFF { // the count is then the first element
			start, count = headerSize+8, native.Uint64(p[headerSize:])
		}
		end = start + 8*count
		return end, p.kind() == freelistPage && count < t.meta.pages
	})
	if p == nil {
		return
	}
	previous := uint64(1)
	for at := start; at < end; at += 8 {
		id := native.Uint64(p[at:])
		if id <= previous || id >= t.meta.pages {
			t.markBad(t.meta.freelist)
			return
		}
		t.free, previous = append(t.free, id), id
	}
	if t.listedFree(p) {
		t.markBad(t.meta.freelist)
	}
}

func (t *tree) listedFree(p page) bool {
	i := sort.Search(len(t.free), func(i int) bool { return t.free[i] >= p.id() })
	return i < len(t.free) && t.free[i] <= p.id()+p.overflow()
}
