package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/bundle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newFolder returns an authority that has let go of its lock, so that a test can call Init beside it.
func newFolder(t *testing.T, devices ...string) (string, *Authority) {
	dir := filepath.Join(t.TempDir(), "pki")
	must(Init(dir, InitOptions{Hosts: []string{"broker.example.com"}}))
	a := must(Open(dir, ""))
	a.Close()
	must(a.Enroll(bundle.Device, named(devices...), 0))
	return dir, a
}

func named(names ...string) (requests []Request) {
	for _, name := range names {
		requests = append(requests, Request{Name: name})
	}
	return requests
}

// snapshot returns each file's content, and checks that none is open to others.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if mode := must(entry.Info()).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, mode)
		}
		if !entry.IsDir() {
			files[must(filepath.Rel(dir, path))] = string(must(os.ReadFile(path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func leafOf(b bundle.Bundle) *x509.Certificate {
	return must(tls.X509KeyPair([]byte(b.Certificate), []byte(b.Key))).Leaf
}

func TestInitAgainKeepsEveryKey(t *testing.T) {
	dir, a := newFolder(t, "a")
	before, bridge := snapshot(t, dir), must(bundle.Read(a.PathOf("bridge_default")))
	must(Init(dir, InitOptions{Hosts: []string{"broker.example.com"}}))
	if diff := cmp.Diff(before, snapshot(t, dir)); diff != "" {
		t.Errorf("a second init changed:\n%s", diff)
	}

	must(Init(dir, InitOptions{Hosts: []string{"192.0.2.7"}}))
	after := snapshot(t, dir)
	for _, path := range []string{"default/ca.key", "default/ca.crt", "broker/default.broker.key", "default/devices/a.yaml"} {
		if before[path] != after[path] || after[path] == "" {
			t.Errorf("another host changed %s", path)
		}
	}
	if now := must(bundle.Read(a.PathOf("bridge_default"))); now.Key != bridge.Key || now.Broker != "mqtts://192.0.2.7:8883" {
		t.Errorf("the bridge has another key, or the broker %s", now.Broker)
	}
	leaf := must(tls.LoadX509KeyPair(a.PathOf("broker_default"), a.brokerPath(".broker.key"))).Leaf
	if leaf.VerifyHostname("192.0.2.7") != nil || leaf.VerifyHostname("broker.example.com") != nil {
		t.Errorf("the broker has the names %v and %v", leaf.DNSNames, leaf.IPAddresses)
	}
}

func TestInitNeverReplacesALostAuthority(t *testing.T) {
	for _, lost := range []string{"ca.key", "ca.crt", ledgerFile} {
		dir, a := newFolder(t, "a")
		must(0, os.Remove(a.path(lost)))
		before := snapshot(t, dir)
		_, err := Init(dir, InitOptions{Hosts: []string{"broker.example.com"}})
		wantError(t, err, "restore it from a backup")
		if diff := cmp.Diff(before, snapshot(t, dir)); diff != "" {
			t.Errorf("without %s, init changed:\n%s", lost, diff)
		}
	}
}

func TestInitRefuses(t *testing.T) {
	dir, _ := newFolder(t, "a")
	for want, o := range map[string]InitOptions{
		"no name or address":   {Hosts: []string{"0.0.0.0"}},
		"one port":             {Hosts: []string{"a:1", "b:2"}},
		"would be shut out":    {Hosts: []string{"a:1"}},
		"each needs its own":   {Hosts: []string{"a:8883"}, Fleet: "lab"},
		"give the name":        {Fleet: "lab"},
		"broker's own folder":  {Hosts: []string{"a"}, Fleet: "broker"},
		"use an absolute path": {BrokerDir: "/a\nallow_anonymous true"},
	} {
		_, err := Init(dir, o)
		wantError(t, err, want)
	}
	_, err := Init(filepath.Dir(dir), InitOptions{Hosts: []string{"a"}})
	wantError(t, err, "holds other files")
}

func TestASecondFleetGetsItsOwnPortAndSparesAnEditedConfig(t *testing.T) {
	dir, _ := newFolder(t, "a")
	made := must(Init(dir, InitOptions{Hosts: []string{"localhost"}, Fleet: "lab", BrokerDir: "/etc/m/"}))
	config := string(must(os.ReadFile(made.Config)))
	if !made.Restart || !strings.Contains(config, "listener 8883\ncafile default.ca.crt\n") || !strings.Contains(config, "listener 8884 localhost\ncafile /etc/m/lab.ca.crt\n") {
		t.Errorf("made %+v with:\n%s", made, config)
	}
	lab := must(Open(dir, "lab"))
	lab.Close()
	_, err := lab.Enroll(bundle.Device, named("a"), 0)
	wantError(t, err, "enrolled in the fleet default")

	must(0, os.WriteFile(made.Config, []byte("# mine\n"), 0o600))
	third := must(Init(dir, InitOptions{Hosts: []string{"localhost"}, Fleet: "third"}))
	if third.Config != made.Config+".new" || string(must(os.ReadFile(made.Config))) != "# mine\n" {
		t.Errorf("wrote %s", third.Config)
	}
}

func TestCertificatesWorkIn1970AndOnlyForTheirOwnUse(t *testing.T) {
	_, a := newFolder(t, "broker.example.com")
	roots := x509.NewCertPool()
	roots.AddCert(a.cert)
	broker := must(tls.LoadX509KeyPair(a.PathOf("broker_default"), a.brokerPath(".broker.key"))).Leaf
	device := leafOf(must(bundle.Read(a.PathOf("broker.example.com"))))
	asServer := x509.VerifyOptions{Roots: roots, CurrentTime: time.Unix(1, 0), DNSName: "broker.example.com"}
	asClient := x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, c := range []struct {
		cert    *x509.Certificate
		options x509.VerifyOptions
		valid   bool
	}{{broker, asServer, true}, {device, asClient, true}, {device, asServer, false}, {broker, asClient, false}} {
		if _, err := c.cert.Verify(c.options); (err == nil) != c.valid {
			t.Errorf("%s as %q: %v", c.cert.Subject, c.options.DNSName, err)
		}
	}
}

func TestOneRefusedNameEnrollsNone(t *testing.T) {
	dir, a := newFolder(t, "taken")
	must(0, os.WriteFile(a.PathOf("stray"), []byte("a key"), 0o600))
	before := snapshot(t, dir)
	for name, want := range map[string]string{
		"bridge_default": "not a valid name", "operator_default": "not a valid name", "viewer_a": "not a valid name", "../ca": "not a valid name",
		"a/b": "not a valid name", "+": "not a valid name", "taken": "enrolled already", "good": "named twice", "stray": "is in the way",
	} {
		_, err := a.Enroll(bundle.Device, named("good", name), 0)
		wantError(t, err, want)
	}
	if diff := cmp.Diff(before, snapshot(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func csrFor(curve elliptic.Curve) []byte {
	template := &x509.CertificateRequest{Subject: pkix.Name{CommonName: "bridge_default"}, DNSNames: []string{"broker.example.com"}}
	return encodePEM("CERTIFICATE REQUEST", must(x509.CreateCertificateRequest(rand.Reader, template, must(ecdsa.GenerateKey(curve, rand.Reader)))))
}

func TestARequestGivesOnlyItsKey(t *testing.T) {
	_, a := newFolder(t)
	csr := must(ParseCSR([]byte(strings.ReplaceAll(string(csrFor(elliptic.P256())), "\n", "\r\n"))))
	must(a.Enroll(bundle.Device, []Request{{Name: "a", CSR: csr, KeyFile: "/a.key"}}, 0))
	must(a.Renew(named("a"), 0))
	b := must(bundle.Read(a.PathOf("a")))
	cert := must(x509.ParseCertificate(decodePEM([]byte(b.Certificate))))
	if b.Key != "" || b.KeyFile != "/a.key" || cert.Subject.String() != "CN=a" || cert.DNSNames != nil || !cmp.Equal(cert.RawSubjectPublicKeyInfo, csr.publicKey) {
		t.Errorf("got %s, %v and %+v", cert.Subject, cert.DNSNames, b)
	}

	_, err := ParseCSR(csrFor(elliptic.P224()))
	wantError(t, err, "too weak")
	_, err = ParseCSR(a.caPEM())
	wantError(t, err, "holds no request")
	forged := decodePEM(csrFor(elliptic.P256()))
	forged[len(forged)-1]++
	_, err = ParseCSR(encodePEM("CERTIFICATE REQUEST", forged))
	wantError(t, err, "is damaged")
}

func FuzzParseCSR(f *testing.F) {
	f.Add(decodePEM(csrFor(elliptic.P256())))
	f.Fuzz(func(t *testing.T, der []byte) {
		if csr, err := ParseCSR(encodePEM("CERTIFICATE REQUEST", der)); err == nil {
			if _, err := x509.ParsePKIXPublicKey(csr.publicKey); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestRetiringRevokesEveryRenewal(t *testing.T) {
	dir, a := newFolder(t, "a", "b")
	first := must(bundle.Read(a.PathOf("a")))
	must(a.Renew([]Request{{Name: "a", Labels: map[string]string{"site": "lyon"}}}, 0))
	second := must(bundle.Read(a.PathOf("a")))
	must(0, os.Remove(a.PathOf("a")))
	must(a.Renew(named("a"), 0))
	third := must(bundle.Read(a.PathOf("a")))
	if second.Key != first.Key || third.Key == first.Key || third.Labels["site"] != "lyon" {
		t.Errorf("renewals must keep the labels, and any key that is there: %+v", third.Labels)
	}

	wantError(t, a.Revoke([]string{"b", "typo"}), "never enrolled")
	wantError(t, a.Revoke([]string{"broker_default"}), "start a new folder")
	for range 2 {
		must(0, a.Revoke([]string{"a"}))
	}
	crl := must(x509.ParseRevocationList(decodePEM(must(os.ReadFile(a.brokerPath(".crl"))))))
	var revoked, want []string
	for _, entry := range crl.RevokedCertificateEntries {
		revoked = append(revoked, entry.SerialNumber.String())
	}
	for _, b := range []bundle.Bundle{first, second, third} {
		want = append(want, leafOf(b).SerialNumber.String())
	}
	if !cmp.Equal(revoked, want) || !crl.NextUpdate.Equal(a.cert.NotAfter) || snapshot(t, dir)["default/devices/a.yaml"] != "" {
		t.Errorf("revoked %v until %v, want %v", revoked, crl.NextUpdate, want)
	}
	_, err := a.Renew(named("a"), 0)
	wantError(t, err, "not enrolled")
}

func TestInitReplacesARetiredBridge(t *testing.T) {
	dir, a := newFolder(t)
	old := must(bundle.Read(a.PathOf("bridge_default")))
	must(0, a.Revoke([]string{"bridge_default"}))
	made := must(Init(dir, InitOptions{}))
	if must(bundle.Read(a.PathOf("bridge_default"))).Key == old.Key || !made.BrokerChanged || strings.Contains(snapshot(t, dir)["broker/default.acl"], "deny #") {
		t.Errorf("made %+v", made)
	}
}

func TestEnrollmentsAtOnceAreAllRecorded(t *testing.T) {
	dir, _ := newFolder(t)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			a := must(Open(dir, ""))
			defer a.Close()
			must(a.Enroll(bundle.Device, named(fmt.Sprint("d", i)), 0))
		})
	}
	group.Wait()
	a := must(Open(dir, ""))
	defer a.Close()
	if names := a.Names(); len(names) != 8+4 {
		t.Errorf("the ledger has %v", names)
	}
}

func TestTheBridgeIsGivenTheLabelsOfDevicesWithUnsignedOnes(t *testing.T) {
	dir, a := newFolder(t, "signed", "bare")
	must(a.Enroll(bundle.Device, []Request{{Name: "shop", Labels: map[string]string{"site": "shop"}}}, 0))
	a.ledger.Identities["bare"].AlwaysSigned, a.ledger.Identities["shop"].AlwaysSigned = false, false // as the first release left them
	if err := a.saveLedger(); err != nil {
		t.Fatal(err)
	}
	must(Init(dir, InitOptions{}))
	got := must(bundle.Read(a.PathOf(a.NameOf(bundle.Bridge)))).SignedLabels.Except
	if diff := cmp.Diff(config.LongMap[map[string]string]{"bare": {}, "shop": {"site": "shop"}}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	if again := must(Init(dir, InitOptions{})); len(again.Names) > 0 {
		t.Errorf("a second init issued %v", again.Names)
	}
}
