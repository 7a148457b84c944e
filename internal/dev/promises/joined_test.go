package promises

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/store"
)

// eachJoined runs test on what the story in record/joined.go left, for each release in which a device could join.
func eachJoined(t *testing.T, test func(t *testing.T, dir string)) {
	archives, err := filepath.Glob("testdata/releases/*/joined.zip")
	must(t, err)
	for _, path := range archives {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			must(t, err)
			defer archive.Close()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, archive))
			test(t, dir)
		})
	}
}

func TestAnOldJournalIsRead(t *testing.T) {
	eachJoined(t, func(t *testing.T, dir string) {
		pending := func(dataDir string) int {
			buffer, err := store.Open(dataDir, store.Options{})
			must(t, err)
			defer buffer.Close()
			equal(t, "dropped records", buffer.Counts().Dropped, 0)
			return len(slices.Collect(buffer.Pending()))
		}
		alone := filepath.Dir(sandbox.WriteFile(t, "buffer.db", string(read(t, filepath.Join(dir, "agent/buffer.db")))))
		if with, without := pending(filepath.Join(dir, "agent")), pending(alone); with <= without {
			t.Errorf("%d records are pending with the journal, and %d without it", with, without)
		}
	})
}

func TestAnOldFolderIsRestored(t *testing.T) {
	eachJoined(t, func(t *testing.T, dir string) {
		run(t, dir, "outvane", append([]string{"restore", "pki.age", "--passphrase-file", "passphrase.txt", "--dir", "restored"}, noBridge(t)...)...)
		// The broker's files follow from these, in a form that may change.
		for _, name := range []string{"ca.crt", "ca.key", "signer.crt", "signer.key", "bridge.yaml", "operator.yaml", "ledger.json"} {
			content := func(folder string) any { return fromYAML(t, read(t, filepath.Join(dir, folder, "default", name))) }
			equal(t, "lost from "+name, lost(content("pki"), content("restored")), "")
		}
	})
}

func TestAnOldHistoryBackupAndListOfDevicesAreRead(t *testing.T) {
	eachJoined(t, func(t *testing.T, dir string) {
		history := filepath.Join(dir, "bridge/default/history")
		must(t, os.RemoveAll(history))
		untar(t, read(t, filepath.Join(dir, "history.tar")), history)
		bridge := newStack(t).StartBridge("--data-dir", filepath.Join(dir, "bridge"), "--retention", "20y")
		awaitHistory(t, bridge, dir)
		eventually(t, "the device, which this broker has never seen", func() bool {
			known, err := bridge.Metric("outvane_bridge_devices")
			return err == nil && known == 1
		})
	})
}

func untar(t *testing.T, archive []byte, dir string) {
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		if path := filepath.Join(dir, header.Name); header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(reader)
			must(t, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
		}
	}
}

// awaitHistory wants every point that the recorded bridge gave.
func awaitHistory(t *testing.T, bridge *stack.Bridge, dir string) {
	points := func(answer []byte) map[string]bool {
		all := map[string]bool{}
		for _, series := range decode[struct {
			Data struct {
				Result []struct {
					Metric map[string]string
					Values [][]any
				}
			}
		}](t, answer).Data.Result {
			for _, point := range series.Values {
				all[fmt.Sprint(series.Metric, point)] = true
			}
		}
		return all
	}
	want := points(read(t, filepath.Join(dir, "history.json")))
	if len(want) < 100 {
		t.Fatalf("the recording has only %d points", len(want))
	}
	sandbox.Eventually(t, "the recorded history", func() error {
		answer, err := sandbox.Get(bridge.ConsoleURL + WholeHistory)
		if err != nil {
			return err
		}
		got := points([]byte(answer))
		for point := range want {
			if !got[point] {
				return fmt.Errorf("it lacks %s", point)
			}
		}
		return nil
	})
}

// carriesOn starts today's programs on what the recorded ones left.
func carriesOn(t *testing.T, c *cluster.Cluster, dir string) {
	folder, joinFile := filepath.Join(dir, "pki"), filepath.Join(dir, "join.yaml")
	tool := func(args ...string) string { return run(t, dir, "outvane", append(args, "--dir", folder)...) }
	addr := moveToFreePorts(t, dir)
	tool("renew", "broker_default", "bridge_default", "operator_default") // they may have expired
	create(t, c, decode[unstructured.Unstructured](t, read(t, filepath.Join(dir, "issuer.json"))))
	s := &stack.Stack{T: t, Fleet: "default", Cluster: c, Broker: sandbox.StartBrokerFrom(t, folder, addr)}
	bridge := s.StartBridge("--bundle", filepath.Join(folder, "default/bridge.yaml"), "--data-dir", filepath.Join(dir, "bridge"), "--retention", "20y", "--leader-elect=false")
	awaitHistory(t, bridge, dir)
	awaitUses := func(want string) {
		eventually(t, "the join file to have spent "+want, func() bool { return strings.Contains(tool("token", "list", "-o", "csv"), ",Valid,"+want+",") })
	}
	awaitUses("1")

	// With no buffer, the agent has the setting from edgeconfigs.json alone.
	dataDir := filepath.Join(dir, "agent")
	must(t, errors.Join(os.Remove(filepath.Join(dataDir, "buffer.db")), os.Remove(filepath.Join(dataDir, "buffer.journal"))))
	sandbox.Start(t, sandbox.Build(t, "outvane-agent"), "--bundle", joinFile, "--data-dir", dataDir, "--socket", "agent.sock", "--interval", "1s")
	old := map[string]unstructured.Unstructured{}
	for _, o := range resources(t, dir) {
		if _, isRevision, _ := unstructured.NestedMap(o.Object, "spec", "revision"); isRevision || o.GetKind() != "EdgeReport" {
			old[o.GetKind()] = o
		}
	}
	s.AwaitDevice(new(old["EdgeDevice"]).GetName(), "has its name, its signed label and its kept setting", func(d *v1alpha1.EdgeDevice) bool {
		return d.Labels["device.outvane.dev/site"] == "lyon" && new(d.Status.Capacity["example.com/kept"]).Value() == 3
	})

	// Another digest would roll an unchanged spec out again.
	create(t, c, old["EdgeConfig"])
	digest, _, _ := unstructured.NestedString(old["EdgeReport"].Object, "spec", "revision", "digest")
	eventually(t, "the revision "+digest, func() bool {
		return c.Kubectl(t, "get", "edgeconfig", "cameras", "-o", "jsonpath={.status.rollout.history[0].digest}") == digest && digest != ""
	})

	s.StartJoiningAgent(nil, "second", joinFile).AwaitDrained()
	awaitUses("2")
}

// moveToFreePorts rewrites the broker's two ports in the recording, and returns its new address.
func moveToFreePorts(t *testing.T, dir string) (addr string) {
	ledger := decode[struct{ Port, DevicePort int }](t, read(t, filepath.Join(dir, "pki/default/ledger.json")))
	moved := map[string]string{}
	for _, old := range []int{ledger.DevicePort, ledger.Port} {
		addr = sandbox.FreeAddr(t)
		_, moved[fmt.Sprint(old)], _ = net.SplitHostPort(addr)
	}
	ports := regexp.MustCompile(fmt.Sprintf(`[: ](%d|%d)\b`, ledger.Port, ledger.DevicePort))
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".yaml", ".conf"}, filepath.Ext(path)) && filepath.Base(path) != "ledger.json" {
			return err
		}
		text := ports.ReplaceAllStringFunc(string(read(t, path)), func(port string) string { return port[:1] + moved[port[1:]] })
		return os.WriteFile(path, []byte(text), 0o600)
	}))
	return addr
}
