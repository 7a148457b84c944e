package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/outvane/outvane/internal/dev/promises"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/cluster"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

const edgeConfig = `
apiVersion: outvane.dev/v1alpha1
kind: EdgeConfig
metadata: {name: cameras}
spec:
  selector: {matchLabels: {device.outvane.dev/site: lyon}}
  rollout: {waves: [1, "100%"], soak: 1s}
  settings: {resources: {example.com/kept: 3}, thresholds: {celsius: 90}}
`

// recordJoined has a device join and take an EdgeConfig, and saves all that each program then holds as joined.zip.
func recordJoined(t sandbox.T, out string) {
	dir, folder := t.TempDir(), filepath.Join(t.TempDir(), "pki")
	addr, joinFile := sandbox.FreeAddr(t), filepath.Join(dir, "join.yaml")
	_, devicePort, _ := net.SplitHostPort(sandbox.FreeAddr(t))
	tool(t, "init", "--dir", folder, "--host", addr, "--device-port", devicePort)
	tool(t, "token", "create", "--dir", folder, "--out", joinFile, "--auto-approve", "--labels", "site=lyon", "--valid-for", "25y")
	save(t, dir, "passphrase.txt", []byte("it protects nothing\n"))
	tool(t, "backup", filepath.Join(dir, "pki.age"), "--dir", folder, "--passphrase-file", filepath.Join(dir, "passphrase.txt"))
	// The copy knows of no device, so what the tests learn of one comes from the bridge's state.
	must(t, os.CopyFS(filepath.Join(dir, "pki"), os.DirFS(folder)))

	s := &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBrokerFrom(t, folder, addr), Cluster: cluster.Start(t, cluster.Options{})}
	bridgeArgs := []string{"--bundle", filepath.Join(folder, "default/bridge.yaml"), "--data-dir", filepath.Join(dir, "bridge")}
	bridge := s.StartBridge(bridgeArgs...)
	env, _ := board(t)
	agent := s.StartJoiningAgent(env, "orin", joinFile, "--internal-ip", address, "--mounts", "/")
	agent.AwaitDrained()
	s.Cluster.Apply(t, edgeConfig)
	var stored string
	sandbox.Eventually(t, "the rollout to be complete", func() error {
		stored = s.Cluster.Kubectl(t, "get", "edgedevices,edgeconfigs,edgereports", "--output", "json")
		return wanted(strings.Contains(stored, `"phase": "Complete"`))
	})
	save(t, dir, "resources.json", anonymous(t, []byte(stored)))
	save(t, dir, "issuer.json", []byte(s.Cluster.Kubectl(t, "get", "configmap", "outvane-issuer-default", "--output", "json")))

	// Only a bridge with no cluster keeps a list of devices.
	must(t, bridge.Stop())
	s.Cluster = nil
	bridge = s.StartBridge(bridgeArgs...)
	sandbox.Eventually(t, "the list of devices", func() error {
		_, err := os.Stat(filepath.Join(dir, "bridge/default/devices.json"))
		return err
	})
	save(t, dir, "history.json", fetch(t, http.MethodGet, bridge.ConsoleURL+promises.WholeHistory))
	save(t, dir, "history.tar", fetch(t, http.MethodPost, bridge.ConsoleURL+"/v1/backup"))
	must(t, bridge.Stop())

	// A kill leaves records in the journal.
	agent.AwaitPending(6)
	agent.Kill()
	must(t, os.Remove(agent.Socket))
	must(t, os.CopyFS(filepath.Join(dir, "agent"), os.DirFS(agent.DataDir)))

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	save(t, out, "joined.zip", packed.Bytes())
}

func fetch(t sandbox.T, method, url string) []byte {
	request, err := http.NewRequest(method, url, nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, cmp.Or(err, response.Body.Close()))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s: %s", method, url, response.Status, body)
	}
	return body
}
