package enrolment

import (
	"crypto/x509"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/input"
)

func TestEveryHostnameGivesAValidNameThatCanBeRevoked(t *testing.T) {
	key := KeyID([]byte("a key"))
	for hostname, want := range map[string]string{
		"Pi_5.local": "pi-5", "": "device", "--": "device", "ü/#+": "device", "bridge_default": "bridge-default", strings.Repeat("abc ", 99): strings.Repeat("abc-", 7) + "abc",
	} {
		name := NameFor(hostname, key)
		if _, joins := SerialFor("f", name); name != want+"-"+key[:16] || input.CheckName(name) != nil || !joins {
			t.Errorf("%q gives %q", hostname, name)
		}
	}
	for _, name := range []string{"pi-7", key[:16], "a-" + key[:15] + "x"} {
		if _, joins := SerialFor("f", name); joins {
			t.Errorf("no device joins as %s", name)
		}
	}
}

func TestEveryReleasesCertificateSaysWhenItWasIssued(t *testing.T) {
	at := time.Unix(1_800_000_000, 0)
	for _, cert := range []*x509.Certificate{
		{NotAfter: at.Add(DefaultLifetime)},
		{NotAfter: at.Add(time.Hour), URIs: []*url.URL{Labels{Fleet: "f", Revision: at.UnixMilli() + 999}.URI()}},
		{NotAfter: at.Add(time.Hour), URIs: []*url.URL{Labels{Fleet: "f", Revision: 7}.URI(), IssuedURI(at)}},
		{NotAfter: at.Add(time.Hour), NotBefore: at},
	} {
		if got := IssuedAt(cert); !got.Equal(at) {
			t.Errorf("%v gives %v", cert.URIs, got)
		}
	}
}
