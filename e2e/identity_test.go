package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// startWith starts an agent that has the broker's address from a file alone. With a join file, the name stands for the hostname.
func (f *secured) startWith(name, file string) *stack.Agent {
	f.t.Helper()
	return f.StartAgent(name, "--broker=", "--bundle", file)
}

func (f *secured) startOwnBridge() *stack.Bridge {
	f.t.Helper()
	return f.StartBridge("--broker=", "--bundle", f.bundle("bridge"))
}

func (f *secured) joinFile(args ...string) string {
	f.t.Helper()
	path := filepath.Join(f.t.TempDir(), "join.yaml")
	f.run(append([]string{"token", "create", "--out", path}, args...)...)
	return path
}

// awaitHistory waits until the bridge has stored so many records under a name.
func awaitHistory(t *testing.T, bridge *stack.Bridge, name string, records uint64) {
	t.Helper()
	sandbox.Eventually(t, "the history of "+name, func() error {
		var stored uint64
		for _, metric := range []string{"outvane_device_sample_sequence", "outvane_device_event_timestamp_seconds"} {
			series, err := bridge.Query(metric + `{device="` + name + `"}[1h]`)
			if err != nil {
				return err
			}
			for _, s := range series {
				stored += uint64(len(s.Points))
			}
		}
		if stored < records {
			return fmt.Errorf("it has %d of %d records", stored, records)
		}
		return nil
	})
}

func hasReason(conditionType, reason string) func(uplink.Status) bool {
	return func(s uplink.Status) bool {
		return slices.ContainsFunc(s.Conditions, func(c topics.Condition) bool { return c.Type == conditionType && c.Reason == reason })
	}
}

func TestClonesJoinFromOneFile(t *testing.T) {
	f := newSecured(t)
	f.startBroker()
	file := f.joinFile("--uses", "2", "--auto-approve")
	clones := []*stack.Agent{f.startWith("box", file), f.startWith("box", file)}
	for _, clone := range clones {
		if s := clone.AwaitPending(2); !strings.Contains(s.Link.Error, "has not joined yet") {
			t.Errorf("before the bridge runs, the link's error is %q", s.Link.Error)
		}
	}
	bridge := f.startOwnBridge()
	var names []string
	for _, clone := range clones {
		s := clone.AwaitDrained()
		if names = append(names, s.Device); !strings.HasPrefix(s.Device, "box-") || s.Buffer.Acked != s.Buffer.Produced {
			t.Errorf("%s has the counts %+v", s.Device, s.Buffer)
		}
		awaitHistory(t, bridge, s.Device, s.Buffer.Produced)
	}
	if names[0] == names[1] {
		t.Errorf("both are %s", names[0])
	}
	third := f.startWith("box", file)
	third.Await("is refused", func(s uplink.Status) bool { return strings.Contains(s.Link.Error, "the bridge refuses") })
	third.Kill()
	clones[1].Kill()

	first := clones[0]
	if err := os.Truncate(file, 500); err != nil {
		t.Fatal(err)
	}
	first.Restart()
	first.Await("tells of the damaged file", hasReason(topics.IdentityProblem, "BundleUnusable"))
	if name := first.AwaitDrained().Device; name != names[0] {
		t.Errorf("%s has come back as %s", names[0], name)
	}
	first.Kill()

	reset := func(a *stack.Agent, args ...string) (keyIsLeft bool, err error) {
		_, err = sandbox.Command{Path: sandbox.Build(t, "outvane-agent"), Args: append(args, "--reset", "--data-dir", a.DataDir)}.Output(t)
		_ = filepath.WalkDir(a.DataDir, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path)
			keyIsLeft = keyIsLeft || bytes.Contains(content, []byte("PRIVATE KEY"))
			return nil
		})
		return keyIsLeft, err
	}
	if left, err := reset(first); !left || err == nil || !strings.Contains(err.Error(), "only copy of the identity of "+names[0]) {
		t.Errorf("--reset on a device that has joined: %v and %v", left, err)
	}
	for flag, want := range map[string]bool{"--keep-identity": true, "--forget-identity": false} {
		if left, err := reset(map[bool]*stack.Agent{true: first, false: clones[1]}[want], flag); left != want || err != nil {
			t.Errorf("--reset %s: %v and %v", flag, left, err)
		}
	}
	if left, err := reset(third); left || err != nil {
		t.Errorf("--reset on a device that waits: %v and %v", left, err)
	}
}
