package agent

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/remote"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

// checkConfig is --check-config. Loading the settings has checked all but the API token.
func checkConfig(c *settings.Settings, stdout io.Writer) error {
	_, err := c.APIToken()
	if err == nil {
		_, err = fmt.Fprintf(stdout, "The settings are valid: device %s of fleet %s, broker %s.\n", c.Name, c.Fleet, c.Broker)
	}
	return err
}

// printSample is --once. It reads twice, since rates need a span of time.
func printSample(ctx context.Context, c *settings.Settings, stdout, stderr io.Writer) error {
	log := c.Log.Logger(stderr)
	hardware, watcher := newHardware(c, log), workloads.New(systemClock{}, log)
	defer hardware.Close()
	defer watcher.Close()
	read := func() topics.Readings {
		readings := hardware.Read(ctx)
		watcher.Read(ctx, c.Workloads(), &readings)
		return readings
	}
	read()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Second):
	}
	stamp := topics.Stamp{RunID: "once", Seq: 1, Time: time.Now().UTC().Truncate(time.Millisecond)}
	payload, err := topics.Encode(topics.Sample{Stamp: stamp, Readings: read()})
	if err == nil {
		_, err = fmt.Fprintf(stdout, "%s\n", payload)
	}
	return err
}

// reset is --reset. Without it, every copy of an image would deliver the same records as its own.
func reset(c *settings.Settings, stdout io.Writer) error {
	dataDir, stored := c.DataDir, identity.Dir(c.DataDir)
	if !c.KeepIdentity && !c.ForgetIdentity {
		if name, err := stored.OnlyCopy(); err != nil {
			return fmt.Errorf("data-dir: %w", err)
		} else if name != "" {
			return fmt.Errorf("reset: %s has the only copy of the identity of %s, so nothing was deleted: "+
				"add --forget-identity to make an image, or --keep-identity to stay that device", dataDir, name)
		}
	}
	file := filepath.Join(dataDir, "buffer.db")
	var pending uint64
	if _, err := os.Stat(file); err == nil {
		buffer, err := store.Open(dataDir, store.Options{}) // it fails while an agent runs
		if err != nil {
			return fmt.Errorf("data-dir: %w", err)
		}
		pending = buffer.Counts().Pending
		_ = buffer.Close() // the buffer is about to be deleted
	}
	if err := store.Remove(dataDir); err != nil {
		return fmt.Errorf("data-dir: %w", err)
	}
	// A device made from the image will be on another network, and be assigned other EdgeConfigs.
	for _, name := range []string{"keepalive", remote.File, remote.NewFile} {
		if err := os.RemoveAll(filepath.Join(dataDir, name)); err != nil {
			return fmt.Errorf("data-dir: %w", err)
		}
	}
	advice := "Each copy of an image needs its own identity: give it a join file, and leave this device's bundle, key and name out of it."
	if c.KeepIdentity {
		advice = "This device's key is still there: make no image of this disk."
	} else if err := stored.Forget(); err != nil {
		return fmt.Errorf("data-dir: %w", err)
	}
	_, err := fmt.Fprintf(stdout, "Emptied %s, which held %d undelivered records.\n%s\n", dataDir, pending, advice)
	return err
}
