package pki

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
)

func TestInitGivesAnEarlierFolderASigner(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pki")
	must(0, os.CopyFS(dir, os.DirFS("../../dev/promises/testdata/releases/v0.1/pki")))
	text := func(path string) string { return string(must(os.ReadFile(filepath.Join(dir, path)))) }
	root, bridge := text("default/ca.crt"), must(bundle.Read(reopen(dir).PathOf("bridge_default")))
	_, err := reopen(dir).CreateToken(enrolment.Token{Uses: 1}, time.Hour, io.Discard)
	wantError(t, err, "run outvane init")

	made := must(Init(dir, InitOptions{}))
	after := must(bundle.Read(reopen(dir).PathOf("bridge_default")))
	if !made.Restart || made.OpenedPort != 8893 || !strings.Contains(text("broker/mosquitto.conf"), "listener 8893\n") {
		t.Errorf("made %+v", made)
	}
	if after.Key != bridge.Key || after.CA != root || after.Signer.Port != 8893 || text("broker/default.ca.crt") != root || text("broker/default_devices.ca.crt") != root+after.Signer.Certificate {
		t.Error("the signer must be trusted on the device port alone, and all keys must stay")
	}
	if !strings.Contains(text("broker/default_devices.acl"), "user pi-8\ntopic deny #\nuser return_pi-8\ntopic deny #") {
		t.Error("the device port admits a retired device")
	}
}

func TestTheSignerIsRenewedAndNeverReplacedInSilence(t *testing.T) {
	dir, a := newFolder(t)
	signer := func() *bundle.Signer { return must(bundle.Read(a.PathOf("bridge_default"))).Signer }
	before := signer()
	must(a.Renew(named("signer_default"), 0))
	if first, second := bundle.Certificates(before.Certificate)[0], bundle.Certificates(signer().Certificate)[0]; first.Equal(second) ||
		signer().Key != before.Key || !bytes.Equal(first.RawSubject, second.RawSubject) {
		t.Error("a renewal must give a new certificate, of the same key and subject")
	}
	must(0, os.Remove(a.path(signerKeyFile)))
	_, err := Init(dir, InitOptions{})
	wantError(t, err, "restore it from a backup")
	must(0, os.WriteFile(a.path(signerKeyFile), []byte(before.Key), 0o600))

	must(0, reopen(dir).Revoke([]string{"signer_default"}))
	must(Init(dir, InitOptions{}))
	if signer().Key == before.Key {
		t.Error("the retired key is back")
	}
}

func TestNoTwoListenersShareAPort(t *testing.T) {
	dir, a := newFolder(t)
	must(a.CreateToken(enrolment.Token{Uses: 1}, time.Hour, io.Discard))
	for want, o := range map[string]InitOptions{
		"has the port 8893":          {Fleet: "lab", Hosts: []string{"a:8893"}},
		"has the port 8883":          {Fleet: "lab", Hosts: []string{"a"}, DevicePort: 8883},
		"is the fleet's device port": {Hosts: []string{"a:8893"}},
		"other than the fleet's own": {DevicePort: 8883},
		"from 1 to 65535":            {DevicePort: 65536},
		"would be shut out":          {DevicePort: 9000},
	} {
		_, err := Init(dir, o)
		wantError(t, err, want)
	}
	if made := must(Init(dir, InitOptions{Fleet: "lab", Hosts: []string{"a:8873"}})); made.OpenedPort != 8884 {
		t.Errorf("the device port is %d", made.OpenedPort)
	}
}

func TestTheDevicePortStaysOnceADeviceMayHaveRenewed(t *testing.T) {
	dir, _ := newFolder(t, "a")
	must(Init(dir, InitOptions{DevicePort: 9000}))
	a := reopen(dir)
	a.now = a.now.Add(-45 * time.Minute)
	must(a.Enroll(bundle.Device, []Request{{Name: "b"}}, time.Hour))
	_, err := Init(dir, InitOptions{DevicePort: 9001})
	wantError(t, err, "devices that have renewed connect to the port 9000")
}

func TestAnUpgradeCanKeepDevicesOnTheirPort(t *testing.T) {
	dir, a := newFolder(t, "a")
	swap := InitOptions{Hosts: []string{a.ledger.Hosts[0] + ":8884"}, DevicePort: 8883}
	_, err := Init(dir, swap)
	wantError(t, err, "would be shut out")
	a.ledger.DevicePort = 0
	must(0, a.saveLedger())
	if made := must(Init(dir, swap)); made.OpenedPort != 8883 || !strings.HasSuffix(must(bundle.Read(a.PathOf("bridge_default"))).Broker, ":8884") {
		t.Errorf("it has made %+v", made)
	}
}

func TestARestoredFolderTellsAReplacedKeyFromARetiredName(t *testing.T) {
	dir, a := newFolder(t, "a")
	backup, old := t.TempDir(), leafOf(must(bundle.Read(a.PathOf("a"))))
	copyOver(a.path(), backup)
	grant := must(a.ReplaceWithJoiningDevice("a", issuerapi.JoiningDevice{Key: "new"}))
	copyOver(backup, a.path())

	a = reopen(dir)
	must(0, a.Record(issuerapi.Status{Joined: []issuerapi.Grant{grant, {Name: "b", Serial: a.ledger.Identities["operator_default"].Serials[0]}}}))
	must(Init(dir, InitOptions{}))
	serials, denied := revokedBy(a)
	if id, _ := a.Identity("a"); !slices.Equal(serials, []string{old.SerialNumber.String()}) || len(denied) > 0 || id.JoinedKey != "new" || checkAbsent(a.PathOf("a")) != nil {
		t.Errorf("it revokes %v, denies %v, and has %+v", serials, denied, id)
	}
	if _, known := a.Identity("b"); known {
		t.Error("the bridge has tied the operator's serial number to a device")
	}
}
