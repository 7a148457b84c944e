package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// printSample is --once. It reads twice, since rates need a span of time.
func printSample(ctx context.Context, hardware *hw.Reader, stdout io.Writer) error {
	hardware.Read(ctx)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Second):
	}
	stamp := topics.Stamp{RunID: "once", Seq: 1, Time: time.Now().UTC().Truncate(time.Millisecond)}
	payload, err := topics.Encode(topics.Sample{Stamp: stamp, Readings: hardware.Read(ctx)})
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\n", payload)
	}
	return err
}

// reset is --reset. Without it, every copy of an image would deliver the same records as its own.
func reset(dataDir string, stdout io.Writer) error {
	file := filepath.Join(dataDir, "buffer.db")
	var pending uint64
	if _, err := os.Stat(file); err == nil {
		buffer, err := store.Open(dataDir, store.Options{}) // it fails while an agent runs
		if err != nil {
			return fmt.Errorf("data-dir: %w", err)
		}
		pending = buffer.Counts().Pending
		_ = buffer.Close() // what it fails to write is about to go
	}
	if err := store.Remove(dataDir); err != nil {
		return fmt.Errorf("data-dir: %w", err)
	}
	// A copy will be on another network.
	if err := os.RemoveAll(filepath.Join(dataDir, "keepalive")); err != nil {
		return fmt.Errorf("data-dir: %w", err)
	}
	_, err := fmt.Fprintf(stdout, "Emptied %s, which held %d undelivered records.\n"+
		"Each copy of an image needs its own identity: leave this device's bundle, key and name out of it.\n", dataDir, pending)
	return err
}
