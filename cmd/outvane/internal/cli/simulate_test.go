package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

func runSimulate(t *testing.T, line string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = Run(t.Context(), strings.Fields("simulate "+line), &out, &errs)
	return status, out.String(), errs.String()
}

func TestSimulateDeliversOverOwnAndSharedConnections(t *testing.T) {
	isolate(t)
	s := &stack.Stack{T: t, Fleet: "trial", Broker: sandbox.StartBroker(t, sandbox.BrokerOptions{})}
	bridge := s.StartBridge()
	summary := regexp.MustCompile(`(\d{3,}) produced, (\d+) acked, 0 pending, 0 dropped\n.*\nTime to ack:  p50 \d`)
	for flags, connections := range map[string]string{"--prefix own": "on 7 connections", "--prefix shared --per-connection 3": "on 3 connections"} {
		status, out, errs := runSimulate(t, "--fleet trial -n 7 --interval 1s --backlog 20s --ramp 0 --duration 0 --wait 2m --broker "+s.Broker.URL+" "+flags)
		if counts := summary.FindStringSubmatch(out); status != 0 || counts == nil || counts[1] != counts[2] || !strings.Contains(out, connections) {
			t.Errorf("%s: status %d:\n%s%s", flags, status, out, errs)
		}
	}
	if stored, err := bridge.Metric("outvane_bridge_records_total", `fate="stored"`); stored < 2*7*20 {
		t.Errorf("the bridge stored %v records: %v", stored, err)
	}
}

func TestSimulateFailsWithoutABridge(t *testing.T) {
	isolate(t)
	broker := sandbox.StartBroker(t, sandbox.BrokerOptions{})
	status, out, errs := runSimulate(t, "-n 2 --backlog 1m --ramp 0 --duration 0 --wait 200ms --broker "+broker.URL)
	if status != 1 || !strings.Contains(out, " 0 acked") || !strings.Contains(errs, "records were not delivered") {
		t.Errorf("status %d:\n%s%s", status, out, errs)
	}
}

func TestSimulateNamesTheFlagAtFault(t *testing.T) {
	isolate(t)
	nobody := "mqtt://" + sandbox.FreeAddr(t)
	for line, want := range map[string]string{
		"":                          "the broker's URL",
		"--broker " + nobody:        "cannot connect to " + nobody,
		"-n 0":                      "--devices",
		"--per-connection 0":        "--per-connection",
		"--interval 0":              "--interval",
		"--ramp -1s":                "must not be negative",
		"--prefix Big":              "--prefix",
		"-n 1000000 --backlog 100h": "--backlog",
	} {
		if status, out, errs := runSimulate(t, line); status != 1 || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%q: status %d and %q, want %q", line, status, errs, want)
		}
	}
}
