package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
)

// inFleet works in a new directory, on a fleet whose broker does not answer. The function runs a command, which must print a text.
func inFleet(t *testing.T) func(line, want string) string {
	isolate(t)
	t.Chdir(t.TempDir())
	run := func(line, want string) string {
		t.Helper()
		var out strings.Builder
		if Run(t.Context(), strings.Fields(line), &out, &out); !strings.Contains(out.String(), want) {
			t.Fatalf("%s: got %q, want %q", line, out.String(), want)
		}
		return out.String()
	}
	run("init --host "+sandbox.FreeAddr(t)+" --device-port "+strings.Split(sandbox.FreeAddr(t), ":")[1], "Made")
	run("enroll gone kept", "kept.yaml")
	return run
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestARestoreLiftsNoRevocation(t *testing.T) {
	scryptCost = 4
	for name, c := range map[string]struct {
		lose  []string
		flags string
	}{
		"all, with a copy of the broker's folder": {[]string{"."}, " --broker-copy copy"},
		"the fleet's part":                        {[]string{"default"}, ""},
		"the ledger":                              {[]string{"default/ledger.json"}, ""},
		"the keys and the broker's folder":        {[]string{"default/ca.key", "default/signer.key", "broker"}, ""},
		"nothing":                                 {nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			run := inFleet(t)
			_, passphrase, _ := strings.Cut(run("backup b.age", "only here: "), "only here: ")
			run("enroll later", "later.yaml")
			a, err := pki.Open("outvane-pki", "")
			check(t, err)
			check(t, a.Revoke([]string{"gone", "later"}), os.CopyFS("copy", os.DirFS(a.BrokerDir())), os.WriteFile("p", []byte(passphrase), 0o600))
			revoked := len(a.ForBridge().Revoked)
			a.Close()
			for _, path := range c.lose {
				check(t, os.RemoveAll(filepath.Join("outvane-pki", path)))
			}
			for range 2 {
				run("restore b.age --passphrase-file p"+c.flags, "the fleet default")
			}
			a, err = pki.Open("outvane-pki", "")
			check(t, err)
			a.Close()
			check(t, a.CheckBroker())
			gone, _ := a.Identity("gone")
			_, goneErr := os.Stat(a.PathOf("gone"))
			if got := len(a.ForBridge().Revoked); got != revoked || !gone.Retired || goneErr == nil {
				t.Errorf("it revokes %d of %d, and has %+v with its bundle: %v", got, revoked, gone, goneErr)
			}
			run("renew kept bridge_default", "kept.yaml")
		})
	}
}

func TestABackupIsClosedToOthersAndItsMistakesAreNamed(t *testing.T) {
	scryptCost = 4
	run := inFleet(t)
	check(t, os.WriteFile("p", []byte("\ufeffhorse staple\r\n"), 0o600), os.WriteFile("wrong", []byte("x"), 0o600))
	run("backup b.age --passphrase-file p", "Wrote b.age")
	run("backup b.age --passphrase-file p", "Wrote b.age")
	content, err := os.ReadFile("b.age")
	info, statErr := os.Stat("b.age")
	check(t, err, statErr, os.WriteFile("half.age", content[:len(content)-1], 0o600))
	if bytes.Contains(content, []byte("PRIVATE KEY")) || info.Mode() != 0o600 {
		t.Errorf("the backup shows a key, or has the mode %v", info.Mode())
	}
	run("backup b.age", "is there already")
	run("backup wrong --passphrase-file p", "is there already")
	run("restore b.age --dir new --passphrase-file wrong", "does not open")
	run("restore p --dir new --passphrase-file p", "is no backup")
	run("restore half.age --dir new --passphrase-file p", "damaged")
	run("restore b.age --dir new --passphrase-file p --broker-copy .", "has no revocation list")
	run("restore b.age --dir new --passphrase-file p", "What was revoked after the backup is not known")
	run("init --dir other --host localhost", "Made")
	run("restore b.age --dir other --passphrase-file p", "another authority")
}

func TestAMoveKeepsEveryFormerBrokerUntilItIsFinished(t *testing.T) {
	run := inFleet(t)
	bridge := func() bundle.Bundle {
		b, err := bundle.Read("outvane-pki/default/bridge.yaml")
		check(t, err)
		return b
	}
	first, second := bridge().Broker, sandbox.FreeAddr(t)
	run("broker status", "no move has been ordered")
	run("broker move no_host", "no name or address")
	run("broker move "+second, "give --device-port")
	run("broker move "+second+" --device-port "+strings.Split(sandbox.FreeAddr(t), ":")[1], "mosquitto.conf.old")
	out := bridge()
	run("broker move "+first+" --device-port "+strings.Split(sandbox.FreeAddr(t), ":")[1], "Signed")
	if back := bridge(); back.Broker != first || back.Move.Broker != first || back.Move.Sequence <= out.Move.Sequence ||
		strings.Join(out.FormerBrokers, " ") != first || strings.Join(back.FormerBrokers, " ") != "mqtts://"+second {
		t.Errorf("the orders are %+v from %v, and %+v from %v", out.Move, out.FormerBrokers, back.Move, back.FormerBrokers)
	}
	run("broker status", "Moved: 0 of 2 devices")
	run("broker finish", "2 devices would be left behind")
	run("broker finish --force", "the old broker can go")
	if b := bridge(); b.FormerBrokers != nil || b.Move == nil {
		t.Errorf("after finishing: %+v from %v", b.Move, b.FormerBrokers)
	}
}
