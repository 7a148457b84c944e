package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/oklog/ulid/v2"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
)

// setAsideUnreadableBlocks runs before the TSDB opens, since one unreadable block makes the opening fail.
func (s *Store) setAsideUnreadableBlocks() error {
	entries, err := os.ReadDir(s.tsdbPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if _, err := ulid.ParseStrict(entry.Name()); err != nil {
			continue
		}
		block, err := tsdb.OpenBlock(nil, s.tsdbPath(entry.Name()), nil, nil)
		if err == nil {
			err = block.Close()
		} else if isDamage(err) {
			err = s.setAsideBlock(s.tsdbPath(entry.Name()), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) setAsideBlock(dir string, cause error) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil // retention has already deleted it
	}
	name := filepath.Base(dir)
	lost := "block " + name + ", whose times cannot be read"
	var meta tsdb.BlockMeta
	if text, err := os.ReadFile(filepath.Join(dir, "meta.json")); err == nil && json.Unmarshal(text, &meta) == nil {
		lost = fmt.Sprintf("%d points from %s to %s, in block %s", meta.Stats.NumSamples, formatMillis(meta.MinTime), formatMillis(meta.MaxTime), name)
	}
	if err := s.setAside(name); err != nil {
		return err
	}
	s.reportLoss(lost, cause)
	return nil
}

// watchedQuerier records a block in db.damaged if a query reads a damaged chunk of it. Such damage shows only on a read.
func (db *database) watchedQuerier(b tsdb.BlockReader, mint, maxt int64) (storage.Querier, error) {
	if block, ok := b.(*tsdb.Block); ok {
		b = watchedBlock{block, db}
	}
	return tsdb.NewBlockQuerier(b, mint, maxt)
}

type watchedBlock struct {
	*tsdb.Block
	db *database
}

func (b watchedBlock) Chunks() (tsdb.ChunkReader, error) {
	reader, err := b.Block.Chunks()
	return watchedChunks{reader, b}, err
}

type watchedChunks struct {
	tsdb.ChunkReader
	block watchedBlock
}

func (c watchedChunks) ChunkOrIterable(meta chunks.Meta) (chunkenc.Chunk, chunkenc.Iterable, error) {
	chunk, iterable, err := c.ChunkReader.ChunkOrIterable(meta)
	if isDamage(err) {
		c.block.db.damaged.Store(c.block.Dir(), err)
	}
	return chunk, iterable, err
}

// findDamagedBlocks reads every chunk, since a compaction that fails does not say which block is at fault.
func (db *database) findDamagedBlocks(ctx context.Context) {
	for _, block := range db.Blocks() {
		if err := eachChunk(block, func(chunkenc.Iterable) bool { return ctx.Err() == nil }); isDamage(err) {
			db.damaged.Store(block.Dir(), err)
		}
	}
}
