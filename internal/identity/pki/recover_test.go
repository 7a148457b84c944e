package pki

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/outvane/outvane/configs/mosquitto"
	"github.com/outvane/outvane/internal/identity/bundle"
)

func copyOver(from, to string) {
	must(0, os.RemoveAll(to))
	must(0, os.CopyFS(to, os.DirFS(from)))
}

func reopen(dir string) *Authority {
	a := must(Open(dir, ""))
	a.Close()
	return a
}

func revokedBy(a *Authority) (serials, denied []string) {
	for _, entry := range must(x509.ParseRevocationList(decodePEM(must(os.ReadFile(a.brokerPath(".crl")))))).RevokedCertificateEntries {
		serials = append(serials, entry.SerialNumber.String())
	}
	return serials, mosquitto.Denied(must(os.ReadFile(a.brokerPath(".acl"))))
}

func TestNoCommandShortensTheRevocations(t *testing.T) {
	for name, command := range map[string]func(dir string){
		"init":   func(dir string) { must(Init(dir, InitOptions{})) },
		"move":   func(dir string) { must(Init(dir, InitOptions{BrokerDir: filepath.Join(dir, "absent")})) },
		"enroll": func(dir string) { must(reopen(dir).Enroll(bundle.Viewer, named("v"), 0)) },
		"renew":  func(dir string) { must(reopen(dir).Renew(named("kept"), 0)) },
		"retire": func(dir string) { must(0, reopen(dir).Revoke([]string{"other"})) },
	} {
		for _, elsewhere := range []bool{false, true} {
			dir, _ := newFolder(t, "gone", "kept", "other")
			backup, installed := t.TempDir(), t.TempDir()
			must(Init(dir, InitOptions{BrokerDir: installed}))
			copyOver(dir, backup)
			a := reopen(dir)
			must(a.Renew(named("gone"), 0))
			must(a.Enroll(bundle.Device, named("later"), 0))
			must(0, a.Revoke([]string{"gone", "later"}))
			serials, _ := revokedBy(a)
			if elsewhere {
				copyOver(a.BrokerDir(), installed)
				copyOver(backup, dir)
			} else {
				copyOver(filepath.Join(backup, "default"), a.path())
			}
			wantError(t, reopen(dir).CheckBroker(), "from a backup")

			command(dir)
			a = reopen(dir)
			got, denied := revokedBy(a)
			lost := slices.DeleteFunc(serials, func(serial string) bool { return slices.Contains(got, serial) })
			if len(lost) > 0 || !slices.Contains(denied, "gone") || !slices.Contains(denied, "later") || slices.Contains(denied, "kept") {
				t.Errorf("%s, elsewhere %t: lost %v, and denies %v", name, elsewhere, lost, denied)
			}
			if err := a.CheckBroker(); err != nil || checkAbsent(a.PathOf("gone")) != nil {
				t.Errorf("%s, elsewhere %t: the retired bundle is back, or %v", name, elsewhere, err)
			}

			// Enrolling again is the operator's decision, though the installed ACL still denies the names.
			must(a.Enroll(bundle.Device, named("gone", "later"), 0))
			must(Init(dir, InitOptions{}))
			if _, denied := revokedBy(a); slices.Contains(denied, "gone") || slices.Contains(denied, "later") {
				t.Errorf("%s, elsewhere %t: still denies %v", name, elsewhere, denied)
			}
		}
	}
}

func TestARestoredFolderSignsNoRetiredKeyAgain(t *testing.T) {
	dir, a := newFolder(t)
	backup, stolen := t.TempDir(), must(bundle.Read(a.PathOf("bridge_default")))
	copyOver(a.path(), backup)
	must(0, a.Revoke([]string{"bridge_default"}))
	copyOver(backup, a.path())
	must(0, os.Truncate(a.brokerPath(".crl"), 0)) // the ACL alone is evidence enough
	must(Init(dir, InitOptions{}))
	serials, _ := revokedBy(a)
	if must(bundle.Read(a.PathOf("bridge_default"))).Key == stolen.Key || !slices.Contains(serials, leafOf(stolen).SerialNumber.String()) {
		t.Errorf("the bridge has its stolen key, or that is not among %v", serials)
	}
}

func TestABrokersFolderThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	dir, _ := newFolder(t)
	installed := t.TempDir()
	must(Init(dir, InitOptions{BrokerDir: installed}))
	must(0, os.Mkdir(filepath.Join(installed, "default.crl"), 0o700)) // not even root can read that
	_, err := Init(dir, InitOptions{})
	wantError(t, err, "cannot tell what the broker already revokes")
	must(reopen(dir).Enroll(bundle.Device, named("a"), 0)) // it writes nothing for the broker
	wantError(t, reopen(dir).Revoke([]string{"a"}), "cannot tell what the broker already revokes")
}

func TestAnotherAuthoritysRevocationsAreNotTaken(t *testing.T) {
	_, old := newFolder(t, "a")
	must(0, old.Revoke([]string{"a"}))
	dir, _ := newFolder(t, "a")
	if made := must(Init(dir, InitOptions{BrokerDir: old.BrokerDir()})); len(made.Recovered) > 0 {
		t.Errorf("retired %v", made.Recovered)
	}
}
