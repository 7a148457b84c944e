package builtin

import (
	"context"
	"path/filepath"
	"time"
)

// The TSDB maps its files, and each page that it has once read stays resident. One merge reads gigabytes. The kernel
// would reclaim those pages under pressure, but until then they count as the bridge's memory, for which a kubelet may evict it.
const (
	// mappedSlack is how far the resident mapped pages may grow before those of the blocks are freed.
	mappedSlack = 32 << 20
	// mappedLimit is the size below which nothing is freed, and above which the head's pages are freed too.
	// It has room for the executable, and for what the rules of 10,000 devices read.
	mappedLimit  = 128 << 20
	mappedPeriod = 100 * time.Millisecond
	headChunks   = "chunks_head"
)

func isHeadChunks(path string) bool { return filepath.Base(filepath.Dir(path)) == headChunks }

// watchMappedBlocks frees the blocks' pages as they grow. That is cheap even during a compaction, which reads blocks sequentially.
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

// releaseMappedHead frees the pages of the head's chunks. Do not call it while a compaction copies them, since that reads them in random order.
func (s *Store) releaseMappedHead() {
	if mappedBytes() > mappedLimit {
		pageOut(s.tsdbPath(), isHeadChunks)
	}
}
