package sampler

import (
	"compress/gzip"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/checks"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/agent/internal/workloads"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

type clock struct{ start time.Time }

func (clock) Now() time.Time             { return time.Now() }
func (c clock) Monotonic() time.Duration { return time.Since(c.start) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, args ...string) *settings.Settings {
	t.Helper()
	local, err := settings.Read(append([]string{"--broker", "mqtt://localhost", "--name", "pi-7", "--data-dir", "/unused"}, args...), io.Discard, io.Discard)
	must(t, err)
	c, err := local.Own().ForStart()
	must(t, err)
	return c
}

// start returns a sampler of a device whose memory is half used, and whose / is mounted with the given option.
func start(t *testing.T, dataDir, mountOption string, c *settings.Settings) *Sampler {
	t.Helper()
	proc := t.TempDir()
	must(t, os.Mkdir(proc+"/self", 0o755))
	must(t, os.WriteFile(proc+"/self/mountinfo", []byte("21 1 8:1 / / rw - ext4 /dev/sda1 "+mountOption+"\n"), 0o644))
	must(t, os.WriteFile(proc+"/meminfo", []byte("MemTotal: 1000 kB\nMemAvailable: 500 kB\n"), 0o644))
	t.Setenv("HOST_PROC", proc)
	t.Setenv("HOST_SYS", t.TempDir())
	hardware := hw.New(hw.Options{NVMLHelper: "off", Timeout: time.Minute})
	t.Cleanup(hardware.Close)

	buffer, err := store.Open(dataDir, c.Store())
	must(t, err)
	options := c.Uplink()
	options.Clock, options.Rand = clock{time.Now()}, rand.New(rand.NewPCG(1, 2))
	options.Wake, options.WantSample = func() {}, func() {}
	parts := Options{
		Settings: new(settings.Current), Hardware: hardware, Checks: checks.New(nil, "", nil),
		Uplink: uplink.New(buffer, options), Requests: make(chan struct{}, 1),
		Workloads: workloads.New(options.Clock, zerolog.Nop()),
	}
	parts.Settings.Store(c)
	return New(t.Context(), parts)
}

func condition(s *Sampler, conditionType string) topics.Condition {
	all := s.Uplink.Status().Conditions
	if i := slices.IndexFunc(all, func(c topics.Condition) bool { return c.Type == conditionType }); i >= 0 {
		return all[i]
	}
	return topics.Condition{}
}

func TestLaterSettingsReplaceTheFirst(t *testing.T) {
	s := start(t, t.TempDir(), "rw", load(t, "--interval", "1h", "--labels", "site=lyon"))
	if c := condition(s, topics.MemoryPressure); c.Reason != "SufficientMemory" {
		t.Errorf("at first: %+v", c)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.Run(ctx)
	}()
	s.Settings.Store(load(t, "--interval", "50ms", "--labels", "site=oslo", "--resources", "example.com/camera=2",
		"--config", sandbox.WriteFile(t, "agent.yaml", "thresholds: {memoryUsedPercent: 40}")))
	s.requestSample()
	sandbox.Eventually(t, "samples at the new interval", func() error {
		if s.Uplink.Status().Buffer.Produced < 10 {
			return io.ErrNoProgress
		}
		return nil
	})
	stop()
	<-stopped
	if c := condition(s, topics.MemoryPressure); c.Reason != "LowMemory" {
		t.Errorf("with the new threshold: %+v", c)
	}
	if s.state.Labels["site"] != "oslo" || s.state.Capacity.Extended["example.com/camera"] != 2 {
		t.Errorf("the state is %+v", s.state)
	}
	must(t, s.Uplink.Close())
}

// The first release stored that / had been writable only in a condition's message.
func TestTheFirstReleasesWritableMountsAreMigratedOnce(t *testing.T) {
	packed, err := os.Open("../../../internal/dev/promises/testdata/releases/v0.1/buffer.db.gz")
	must(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	must(t, err)
	content, err := io.ReadAll(unpacked)
	must(t, err)
	upgraded := filepath.Dir(sandbox.WriteFile(t, "buffer.db", string(content)))

	exempt := []string{"--config", sandbox.WriteFile(t, "agent.yaml", "thresholds: {readOnlyMounts: [/]}")}
	healthy := topics.Condition{Type: topics.ReadOnlyFilesystem, Reason: "NoneTurnedReadOnly"}
	turned := topics.Condition{Type: topics.ReadOnlyFilesystem, Status: true, Reason: "TurnedReadOnly", Message: "/: was writable and is now read-only"}
	for _, run := range []struct {
		what, dataDir string
		args          []string
		want          topics.Condition
	}{
		{"a new device", t.TempDir(), nil, healthy},
		{"the upgrade", upgraded, nil, turned},
		{"a restart", upgraded, nil, turned},
		{"read-only on purpose", upgraded, exempt, healthy},
		{"the old message is not read again", upgraded, nil, healthy},
	} {
		s := start(t, run.dataDir, "ro", load(t, run.args...))
		if got := condition(s, topics.ReadOnlyFilesystem); got != run.want {
			t.Errorf("%s: got %+v, want %+v", run.what, got, run.want)
		}
		must(t, s.Uplink.Close())
	}
}
