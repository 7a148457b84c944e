package agent

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

func TestBadSettingsGetOneLineWithTheFieldAndTheCure(t *testing.T) {
	pki := sandbox.NewPKI(t)
	cert := pki.Client("till-7")
	for want, args := range map[string][]string{
		`--name: "Till_7" is not a valid name: use at most 63`:  {"--name", "Till_7"},
		"broker: must start with mqtt://":                       {"--broker", "http://localhost"},
		"--interval: use a duration from 50ms":                  {"--interval", "10"},
		"daily-bytes: a heartbeat every 10s alone needs 15361k": {"--daily-bytes", "2M"},
		"keepalive: 1ms is less than a second":                  {"--keepalive", "1ms"},
		"keepalive: a ping every 10s needs 2188k":               {"--keepalive", "10s", "--send-interval", "15m", "--daily-bytes", "2M"},
		"send-interval: 1s is shorter than the interval":        {"--send-interval", "1s"},
		"max-report-bytes: a report travels in one message":     {"--max-report-bytes", "1Mi"},
		"--delivery: use one of bridge, broker":                 {"--delivery", "never"},
		`--resources: "camera" is not a valid resource name`:    {"--resources", "camera=1"},
		"must be a whole number, as in example.com/camera=2":    {"--resources", "example.com/camera=0.5"},
		"check-config: only checks":                             {"--reset", "--data-dir", t.TempDir()},
		"checks[0].name: Stalled is a built-in condition":       {"--config", sandbox.WriteFile(t, "a.yaml", "checks: [{name: Stalled, socket: /x}]")},
		"api-listen: other machines could reach this address":   {"--api-listen", ":9100"},
		"use host:port":                                            {"--api-listen", "9100"},
		"--internal-ip: use an IP address":                         {"--internal-ip", "eth0"},
		`"data" must start with /`:                                 {"--mounts", "data"},
		`line 2: unknown key "datadir": write dataDir`:             {"--config", sandbox.WriteFile(t, "a.yaml", "fleet: a\ndatadir: /x\n")},
		`differs from the client certificate's name, "till-7"`:     {"--broker", "mqtts://localhost", "--cert-file", cert.CertFile, "--key-file", cert.KeyFile, "--name", "till-8"},
		"api-token-file: open /nowhere: no such file or directory": {"--api-token-file", "/nowhere"},
	} {
		args = append([]string{"--check-config", "--broker", "mqtt://localhost"}, args...)
		if err := Run(t.Context(), args, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestNameComesFromTheCertificate(t *testing.T) {
	cert := sandbox.NewPKI(t).Client("till-7")
	var out strings.Builder
	args := []string{"--check-config", "--broker", "mqtts://localhost", "--cert-file", cert.CertFile, "--key-file", cert.KeyFile}
	if err := Run(t.Context(), args, &out, io.Discard); err != nil || !strings.Contains(out.String(), "device till-7 ") {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestOnceNeedsNoBroker(t *testing.T) {
	var out bytes.Buffer
	if err := Run(t.Context(), []string{"--once", "--nvml-helper", "off"}, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	var sample topics.Sample
	if err := json.Unmarshal(out.Bytes(), &sample); err != nil || sample.Validate() != nil || sample.Memory == nil || sample.CPU == nil {
		t.Errorf("got %s, %v", &out, err)
	}
}
