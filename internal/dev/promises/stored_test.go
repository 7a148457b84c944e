package promises

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/store"
	"github.com/outvane/outvane/topics"
)

const device = "pi-7"

// eachRelease runs test on a copy of what each release recorded. The story that they tell is in record/fleet.go.
func eachRelease(t *testing.T, test func(t *testing.T, dir string)) {
	releases, err := os.ReadDir("testdata/releases")
	must(t, err)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata/releases", release.Name()))))
			test(t, dir)
		})
	}
}

func newStack(t *testing.T) *stack.Stack {
	return &stack.Stack{T: t, Fleet: "default", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
}

func unpackBuffer(t *testing.T, release string) (dataDir string) {
	packed, err := gzip.NewReader(bytes.NewReader(read(t, filepath.Join(release, "buffer.db.gz"))))
	must(t, err)
	content, err := io.ReadAll(packed)
	must(t, err)
	return filepath.Dir(sandbox.WriteFile(t, "buffer.db", string(content)))
}

func TestAgentResumesFromAnOldBuffer(t *testing.T) {
	eachRelease(t, func(t *testing.T, dir string) {
		buffer, err := store.Open(unpackBuffer(t, dir), store.Options{})
		must(t, err)
		pending := slices.Collect(buffer.Pending())
		equal(t, "losses", len(buffer.Losses()), 0)
		equal(t, "pending records", uint64(len(pending)), buffer.Counts().Pending)
		must(t, buffer.Close())
		if events := len(slices.DeleteFunc(slices.Clone(pending), func(r store.Record) bool { return !r.Event })); events == 0 || events == len(pending) {
			t.Fatalf("the buffer should hold samples and events, and has %d events in %d records", events, len(pending))
		}

		s := newStack(t)
		// A bridge would hold back records that are dated after its clock, so the result would depend on the date.
		agent := s.StartAgent(device, "--delivery", "broker")
		must(t, agent.Stop())
		must(t, os.WriteFile(filepath.Join(agent.DataDir, "buffer.db"), read(t, filepath.Join(unpackBuffer(t, dir), "buffer.db")), 0o600))
		tap := s.Tap("#")
		agent.Restart()
		status := agent.AwaitDrained()
		equal(t, "dropped records", status.Buffer.Dropped, 0)
		var sources []string
		for _, r := range status.Reports {
			sources = append(sources, r.Source)
			equal(t, "assigned", r.Assigned, true)
		}
		equal(t, "the sources of reports", sources, []string{"default", "lamp"})
		equal(t, "assignments", assignments(t, agent), []any{lastManifest(t, dir)})

		records := func() [][]byte {
			return slices.Concat(tap.Payloads(device, topics.KindEvent), backlogLines(t, tap.Payloads(device, topics.KindBacklog)))
		}
		eventually(t, "every record to come as it was stored", func() bool {
			sent := records()
			return !slices.ContainsFunc(pending, func(r store.Record) bool {
				return !slices.ContainsFunc(sent, func(line []byte) bool { return bytes.Equal(line, r.Payload) })
			})
		})
		states := tap.Payloads(device, topics.KindState)
		state := decode[topics.State](t, states[len(states)-1])
		equal(t, "the announced quantity", state.Capacity.Extended["example.com/camera"], 2)
		equal(t, "the announced health", state.ResourceHealth, map[string]string{"example.com/camera": "Healthy"})
		eventually(t, "Rebooted, which the stored boot id gives away", func() bool {
			return slices.ContainsFunc(records(), func(line []byte) bool { return decode[topics.Event](t, line).Type == topics.Rebooted })
		})

		tap.Publish(s.Topic(device, topics.KindResync), []byte(`{"reports": true}`))
		var want []topics.Report
		for _, source := range sources {
			want = append(want, reportsBySource(t, payloadsOf(recording(t, dir), topics.KindReport))[source])
		}
		want[0].TTLSeconds = new(0.0) // a claim of health ends at a reboot
		var got map[string]topics.Report
		eventually(t, "both reports", func() bool {
			got = reportsBySource(t, tap.Payloads(device, topics.KindReport))
			return got["default"].Source != "" && got["lamp"].Source != ""
		})
		equal(t, "reports", []topics.Report{got["default"], got["lamp"]}, want)
	})
}

// reportsBySource keeps the last of each, and only whether it has a ttl, which runs down.
func reportsBySource(t *testing.T, payloads [][]byte) map[string]topics.Report {
	last := map[string]topics.Report{}
	for _, payload := range payloads {
		r := decode[topics.Report](t, payload)
		if r.TTLSeconds != nil {
			*r.TTLSeconds = 0
		}
		if r.Index == nil {
			last[r.Source] = r
		}
	}
	return last
}

func TestOldConfigsAndBundlesLoad(t *testing.T) {
	eachRelease(t, func(t *testing.T, dir string) {
		// A key that a program does not know is an error, so passing means that all were read.
		equal(t, "the agent's check", run(t, dir, "outvane-agent", "--config", "agent.yaml", "--check-config"),
			"The settings are valid: device pi-7 of fleet default, broker mqtts://broker.example.com:8883.\n")
		configs, err := filepath.Glob(filepath.Join(dir, "bridge*.yaml"))
		must(t, err)
		for _, config := range configs {
			equal(t, "the check of "+filepath.Base(config), run(t, dir, "outvane-bridge", "--config", config, "--check-config"),
				"The settings are valid: fleet default, broker mqtts://broker.example.com:8883.\n")
		}

		for file, role := range map[string]bundle.Role{
			"devices/pi-7": bundle.Device, "bridge": bundle.Bridge, "operator": bundle.Operator, "viewers/panel": bundle.Viewer,
		} {
			path := filepath.Join(dir, "pki/default", file+".yaml")
			b, err := bundle.Read(path)
			must(t, err)
			equal(t, "role", b.Role, role)
			verify(t, b, b.CA)
			again, err := b.Encode()
			must(t, err)
			equal(t, file+", written again", fromYAML(t, again), fromYAML(t, read(t, path)))
		}
	})
}

// verify checks a bundle's key and certificate, as of the start of its life.
func verify(t *testing.T, b bundle.Bundle, ca string) {
	pair, err := tls.X509KeyPair([]byte(b.Certificate), []byte(b.Key))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{
		Roots: roots, CurrentTime: pair.Leaf.NotBefore.Add(time.Hour), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	must(t, err)
}

func TestToolCarriesOnInAnOldFolder(t *testing.T) {
	eachRelease(t, func(t *testing.T, dir string) {
		tool := func(args ...string) string { return run(t, dir, "outvane", append(args, "--dir", "pki")...) }
		load := func(name string) bundle.Bundle {
			b, err := bundle.Read(filepath.Join(dir, "pki/default/devices", name+".yaml"))
			must(t, err)
			return b
		}
		old, revoked := load(device), revokedSerials(t, dir)
		if len(revoked) == 0 {
			t.Fatal("the folder should hold a revoked certificate")
		}
		names := matches(`(?m)^(\S+)`, tool(append([]string{"list"}, noBridge(t)...)...))
		equal(t, "names, but for the signer's, which v0.1 lacks", slices.DeleteFunc(names, func(name string) bool { return name == "signer_default" }),
			[]string{"NAME", "bridge_default", "broker_default", "operator_default", device, "viewer_panel"})

		tool("enroll", "pi-9")
		verify(t, load("pi-9"), old.CA)
		must(t, os.Remove(filepath.Join(dir, "pki/broker/default.crl")))
		tool("renew", device)
		renewed := load(device)
		verify(t, renewed, old.CA)
		renewed.Certificate = old.Certificate
		equal(t, "the renewed bundle, but for its certificate", renewed, old)
		equal(t, "revoked serials, from the ledger", revokedSerials(t, dir), revoked)
		equal(t, "the retired device is denied", strings.Contains(string(read(t, filepath.Join(dir, "pki/broker/default.acl"))), "user pi-8\ntopic deny #"), true)
	})
}

// noBridge returns the flags that keep the tool from the broker that a recording names.
func noBridge(t *testing.T) []string {
	return []string{"--broker", "mqtts://" + sandbox.FreeAddr(t), "--wait", "10ms"}
}

func revokedSerials(t *testing.T, dir string) (serials []string) {
	block, _ := pem.Decode(read(t, filepath.Join(dir, "pki/broker/default.crl")))
	list, err := x509.ParseRevocationList(block.Bytes)
	must(t, err)
	for _, entry := range list.RevokedCertificateEntries {
		serials = append(serials, entry.SerialNumber.String())
	}
	return serials
}
