package builtin

import (
	"context"
	"time"
)

// fullChunksPeriod is short, since every series fills its chunk within the same few seconds, and then has two in memory.
const fullChunksPeriod = time.Second

func (s *Store) watchFullChunks(ctx context.Context) {
	for tick := time.Tick(fullChunksPeriod); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.writeFullChunks(ctx)
		}
	}
}

// writeFullChunks moves the head's full chunks from memory to the disk. The TSDB panics if that fails, so
// it first needs proof that the disk works: a commit that was made and synced since the last call.
func (s *Store) writeFullChunks(ctx context.Context) {
	db, err := s.acquire(ctx)
	if err != nil {
		return
	}
	defer db.release()
	if commits := db.logs.commits.Load(); db.chunksWrittenAt.Swap(commits) != commits && db.logs.wait() == nil && db.failed() == nil && s.checkSpace(1) == nil {
		db.ForceHeadMMap()
	}
}
