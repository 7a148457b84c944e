package builtin

import (
	"context"
	"path/filepath"
	"time"
)

// The TSDB maps its files, and each page that it has once read stays resident. One merge reads gigabytes. The kernel
// would take them back in need, but until then they count as the bridge's memory, for which a kubelet may evict it.
const (
	// mappedSlack is how far the mapped files may grow before the blocks' pages are given back.
	mappedSlack = 32 << 20
	// mappedLimit is where the head's go too. It has room for the program's own file, and for what the rules of 10,000 devices read.
	mappedLimit  = 128 << 20
	mappedPeriod = 100 * time.Millisecond
	headChunks   = "chunks_head"
)

func isHeadChunks(path string) bool { return filepath.Base(filepath.Dir(path)) == headChunks }

// watchMappedBlocks also acts during a compaction, which reads blocks from start to end.
func (s *Store) watchMappedBlocks(ctx context.Context) {
	least := mappedBytes()
	for tick := time.Tick(mappedPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		mapped := mappedBytes()
		if least = min(least, mapped); mapped > max(least+mappedSlack, mappedLimit) {
			pageOut(s.tsdbPath(), func(path string) bool { return !isHeadChunks(path) })
			least = mappedBytes()
		}
	}
}

// releaseMappedHead must wait while a compaction copies the head's chunks, which it reads in no order.
func (s *Store) releaseMappedHead() {
	if mappedBytes() > mappedLimit {
		pageOut(s.tsdbPath(), isHeadChunks)
	}
}
