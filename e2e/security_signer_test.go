package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func (f *secured) readBundle(path string) bundle.Bundle {
	f.t.Helper()
	b, err := bundle.Read(path)
	if err != nil {
		f.t.Fatal(err)
	}
	return b
}

func certificateText(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// signedByBridge returns a login under any name, for use as a client and as a server, made from the bridge's bundle alone.
func (f *secured) signedByBridge(name string) bundle.Bundle {
	f.t.Helper()
	b := f.readBundle(f.bundle("bridge"))
	signer, err := tls.X509KeyPair([]byte(b.Signer.Certificate), []byte(b.Signer.Key))
	if err != nil {
		f.t.Fatal(err)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), NotBefore: time.Unix(0, 0), DNSNames: []string{"localhost"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, signer.Leaf, b.Leaf().PublicKey, signer.PrivateKey)
	if err != nil {
		f.t.Fatal(err)
	}
	return bundle.Bundle{Broker: "mqtts://" + f.deviceAddr, CA: b.CA, Key: b.Key, Certificate: certificateText(der) + b.Signer.Certificate}
}

// As for the other identities, everybody publishes to every topic and subscribes to all.
func TestTheSignersKeyAndAJoinFileGainNoMoreThanADevice(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a", "shed.pi")
	f.run("enroll", "--viewer", "v")
	f.startBroker()
	f.run("token", "create", "--out", "join.yaml") // with no reload
	join := f.readBundle(f.work + "/join.yaml")
	connect := func(b bundle.Bundle, url, clientID string) *mqttLogin {
		t.Helper()
		l, err := tryLogin(t, mqtt.Broker{URL: url, InMemory: &b}, clientID, "#", "$SYS/#")
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	operator, device := f.login(f.bundle("operator")), f.login(f.bundle("devices/a"))
	joinLogins := enrolment.JoinLogins(f.Fleet)
	secondJoin := join
	secondJoin.Certificate = certificateText(bundle.Certificates(join.Certificate)[1].Raw)
	logins := map[string]*mqttLogin{
		// Neither evicts the client whose id it gives.
		joinLogins[0]: connect(join, "", "a"), joinLogins[1]: connect(secondJoin, f.Broker.URL, "operator_"+f.Fleet),
		"b": connect(f.signedByBridge("b"), "", "a"), "shed.pi": connect(f.signedByBridge("shed.pi"), "", "a"),
	}
	for _, name := range []string{"bridge_" + f.Fleet, "issuer_" + f.Fleet, "tool_" + f.Fleet, "viewer_v", "operator_" + f.Fleet} {
		forged := f.signedByBridge(name)
		if _, err := tryLogin(t, mqtt.Broker{URL: f.Broker.URL, InMemory: &forged}, name); !mqtt.CertificateRefused(err) {
			t.Errorf("the fleet's port answers %s with %v", name, err)
		}
		if !strings.HasPrefix(name, "operator") { // it would evict the one that listens
			logins[name] = connect(forged, "", name)
		}
	}
	everything := []string{topics.Probe(f.Fleet), issuerapi.RequestTopic(f.Fleet), issuerapi.ReplyTopic(f.Fleet), "homeassistant/device/shed_pi/config"}
	for _, name := range []string{"a", "b", "viewer_v", "bridge_" + f.Fleet, joinLogins[0], joinLogins[1]} {
		up, down := topicsOfName(f.Fleet, name)
		everything = slices.Concat(everything, up, down,
			[]string{topics.IdentityRequestTopic(f.Fleet, name), topics.IdentityAnswerTopic(f.Fleet, name), "homeassistant/device/" + name + "/config"})
	}
	for name, l := range logins {
		l.publish(name, everything...)
	}
	ofA, _ := topicsOfName(f.Fleet, "a")
	ofB, _ := topicsOfName(f.Fleet, "b")
	device.publish("a", ofA...)
	hearsExactly(t, "the operator", operator, slices.Concat(
		sentBy("a", ofA...), sentBy("b", ofB...), sentBy("b", topics.IdentityRequestTopic(f.Fleet, "b"), "homeassistant/device/b/config"),
		sentBy("shed.pi", "homeassistant/device/shed_pi/config"),
		sentBy(joinLogins[0], topics.IdentityRequestTopic(f.Fleet, joinLogins[0])), sentBy(joinLogins[1], topics.IdentityRequestTopic(f.Fleet, joinLogins[1])),
	))
	for name, l := range logins {
		hearsExactly(t, name, l, nil)
	}

	forged := connect(f.signedByBridge("operator_"+f.Fleet), "", "")
	forged.publish("forged", everything...)
	device.publish("a", ofA...)
	hearsExactly(t, "a forged operator", forged, nil)
	hearsExactly(t, "a device", device, nil)

	roots, intermediates, chain := x509.NewCertPool(), x509.NewCertPool(), bundle.Certificates(f.signedByBridge("localhost").Certificate)
	roots.AppendCertsFromPEM([]byte(join.CA + f.readBundle(f.bundle("devices/a")).CA))
	intermediates.AddCert(chain[1])
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, DNSName: "localhost"}); err == nil {
		t.Error("a device would take the bridge's signer for the broker's authority")
	}
}
