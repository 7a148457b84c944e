package issuer

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

func TestARenewalKeepsAllButTheEndAndNeedsNoStore(t *testing.T) {
	r := newRig(t)
	r.shelf.broken = errors.New("down")
	q := r.enrolled("a", 90*time.Second)
	first := must(x509.ParseCertificate(q.Certificate))
	for _, login := range []string{"a", "a", "return_a"} {
		cert := r.expect(login, q, "Issued")
		labels, _ := enrolment.LabelsOf(cert)
		if before, _ := enrolment.LabelsOf(first); cert.SerialNumber.Cmp(first.SerialNumber) != 0 || labels.URI().String() != before.URI().String() ||
			cert.Subject.CommonName != "a" || cert.NotAfter.Sub(enrolment.IssuedAt(cert)) != 90*time.Second {
			t.Errorf("got %s, %v and %v", cert.Subject, cert.SerialNumber, cert.URIs)
		}
		q.Certificate = cert.Raw
	}
}

func TestNobodyRenewsWhatIsNotTheirs(t *testing.T) {
	r := newRig(t)
	a, b, stranger := r.enrolled("a", 0), r.enrolled("b", 0), newRig(t).enrolled("a", 0)
	operator := pairOf(must(bundle.Read(r.folder.PathOf("operator_default"))))
	asOperator := requestBy(operator.PrivateKey)
	asOperator.Certificate = operator.Leaf.Raw
	r.expect("b", a, "shows no certificate")
	r.expect("return_b", a, "shows no certificate")
	r.expect("a", topics.IdentityRequest{CSR: b.CSR, Certificate: a.Certificate}, "shows no certificate")
	r.expect("a", stranger, "shows no certificate")
	r.expect("operator_default", asOperator, "shows no certificate")
	r.expect(joinLogin, asOperator, "shows no join file")
	r.expect("a", topics.IdentityRequest{CSR: append(a.CSR[:len(a.CSR)-1:len(a.CSR)-1], ^a.CSR[len(a.CSR)-1]), Certificate: a.Certificate}, "is damaged")

	r.expect(joinLogin, a, "Issued") // its own name, by any join login
	must(0, r.folder.Revoke([]string{"a"}))
	r.order(issuerapi.Request{Known: r.folder.ForBridge()})
	r.another().expect(joinLogin, a, "retired")
}

func TestOnlyATokensKeyCanUseIt(t *testing.T) {
	r := newRig(t)
	auto, manual := r.token(enrolment.Token{Uses: 9, AutoApprove: true}), r.token(enrolment.Token{Uses: 9})
	borrowed := newBox(manual)
	borrowed.Token = auto.Leaf.Raw
	r.expect(joinLogin, borrowed, "not signed with a join file's key")
	r.expect(joinLogin, newBox(pairOf(must(bundle.Read(r.folder.PathOf("operator_default"))))), "not signed with a join file's key")
	r.expect(joinLogin, newBox(newRig(t).token(enrolment.Token{Uses: 9, AutoApprove: true})), "shows no join file")
	r.expect("a", newBox(auto), "shows no certificate")
}

func TestUsesAreCountedOnceForEachKeyByAllBridges(t *testing.T) {
	r := newRig(t)
	other, token := r.another(), r.token(enrolment.Token{Uses: 3, AutoApprove: true})
	a, b, c := newBox(token), newBox(token), newBox(token)
	must(0, other.load(t.Context()))
	first := r.expect(joinLogin, a, "Issued")
	a.Hostname = "renamed"
	again, second := other.expect(joinLogin, a, "Issued"), other.expect(joinLogin, b, "Issued")
	if name := first.Subject.CommonName; !strings.HasPrefix(name, "pi-5-") || again.Subject.CommonName != name || second.Subject.CommonName == name {
		t.Errorf("the names are %s, %s and %s", name, again.Subject, second.Subject)
	}

	r.shelf.broken = errors.New("written, and then timed out")
	other.expect(joinLogin, c, "cannot record")
	r.shelf.broken = nil
	other.expect(joinLogin, c, "Issued")
	r.expect(joinLogin, newBox(token), "no use left")

	// The folder restores a count that is lost.
	must(0, r.folder.Record(r.status(false)[0].Status))
	r.shelf.data = nil
	fresh := r.another()
	fresh.order(issuerapi.Request{Known: r.folder.ForBridge()})
	fresh.expect(joinLogin, newBox(token), "no use left")
}

// online gives the bridge a state of the device's that shows a certificate.
func (r *rig) online(name string, der []byte) {
	r.devices[name] = fleet.Device{Name: name, State: &topics.State{Certificate: der, CertificateExpiry: time.Now()}}
}

func TestLostUsesAreCountedAgainFromDevices(t *testing.T) {
	r := newRig(t)
	token, other := r.token(enrolment.Token{Uses: 3, AutoApprove: true}), r.token(enrolment.Token{Uses: 2, AutoApprove: true})
	for _, by := range []tls.Certificate{token, token, other} {
		cert := r.expect(joinLogin, newBox(by), "Issued")
		r.online(cert.Subject.CommonName, cert.Raw)
	}
	r.shelf.data = nil
	r = r.another()
	for _, by := range []tls.Certificate{token, other} {
		r.expect(joinLogin, newBox(by), "Issued")
		r.expect(joinLogin, newBox(by), "no use left")
	}
}

func TestAFolderLearnsOnlyTheCertificatesThatItsFleetHasSigned(t *testing.T) {
	r := newRig(t)
	backup := filepath.Join(t.TempDir(), "pki")
	r.online("known", r.enrolled("known", 0).Certificate)
	must(0, os.CopyFS(backup, os.DirFS(filepath.Dir(r.folder.BrokerDir()))))
	later := r.enrolled("later", 0).Certificate
	r.online("later", later)
	r.online("borrower", r.enrolled("lender", 0).Certificate)
	r.online("stranger", newRig(t).enrolled("stranger", 0).Certificate)

	restored := must(pki.Open(backup, ""))
	defer restored.Close()
	unrecorded := restored.Unrecorded(r.order(issuerapi.Request{WantStatus: true}).Status)
	reply := r.order(issuerapi.Request{WantGrants: unrecorded})
	must(0, restored.Record(reply.Status))
	if id, _ := restored.Identity("later"); len(unrecorded) != 3 || len(reply.Joined) != 1 || id.Labels["site"] != "lyon" {
		t.Fatalf("of %v it has learned %+v", unrecorded, reply.Joined)
	}
	must(0, restored.Revoke([]string{"later"}))
	if got, want := serialText(restored.ForBridge().Revoked[0]), serialText(must(x509.ParseCertificate(later)).SerialNumber.Bytes()); got != want {
		t.Errorf("it revokes %s, want %s", got, want)
	}
}

func TestATokenFillsNeitherTheListNorTheQueues(t *testing.T) {
	r := newRig(t)
	token := r.token(enrolment.Token{Uses: 1})
	for range 12 {
		r.expect(joinLogin, newBox(token), "Waiting")
	}
	r.expect(joinLogin, newBox(token), "12 devices wait")
	r.expect(joinLogin, newBox(r.token(enrolment.Token{Uses: 1})), "Waiting")
	if r.shelf.writes > 0 || len(r.Waiting()) != 13 {
		t.Errorf("%d wait, after %d writes", len(r.Waiting()), r.shelf.writes)
	}
	var grants []issuerapi.Grant
	for _, box := range r.Waiting()[:2] {
		grants = append(grants, issuerapi.Grant{Key: box.Key, Name: box.Name, Revision: 1})
	}
	if reply := r.order(issuerapi.Request{Approve: grants}); !strings.Contains(reply.Error, "no use left") || r.shelf.writes > 0 {
		t.Errorf("two approvals on one use gave %q, and %d writes", reply.Error, r.shelf.writes)
	}

	start := time.Now()
	for range 1000 {
		r.Received(mqtt.Message{Topic: topics.IdentityRequestTopic("default", joinLogin)})
	}
	r.Received(mqtt.Message{Topic: topics.IdentityRequestTopic("default", "big"), Payload: make([]byte, topics.MaxIdentityBytes+1)})
	r.Received(mqtt.Message{Topic: topics.IdentityRequestTopic("default", "a")})
	if most := joinsPerSecond * (3 + time.Since(start).Seconds()); float64(len(r.joins)) > most || len(r.renewals) != 1 {
		t.Errorf("%d joins and %d renewals are queued", len(r.joins), len(r.renewals))
	}
}

func TestAChangedGrantIsOfferedUntilItIsInUse(t *testing.T) {
	r := newRig(t)
	q := newBox(r.token(enrolment.Token{Uses: 1, AutoApprove: true, DeviceSeconds: 600}))
	cert := r.expect(joinLogin, q, "Issued")
	name, key := cert.Subject.CommonName, enrolment.KeyID(cert.RawSubjectPublicKeyInfo)
	r.order(issuerapi.Request{Change: []issuerapi.Grant{{Key: key, Name: "new", Serial: []byte{1}, Revision: time.Now().UnixMilli() + 1}}})
	offers := func() int {
		r.sent = nil
		clear(r.offers)
		r.offerChangedGrants()
		return len(r.sent)
	}
	away := offers()
	r.devices[name] = fleet.Device{Name: name, Liveness: fleet.Online}
	online := offers()
	q.Certificate = cert.Raw
	cert = r.expect(name, q, "Issued")
	r.devices["new"] = fleet.Device{Name: "new", State: &topics.State{Certificate: cert.Raw, CertificateExpiry: cert.NotAfter}}
	if taken := offers(); away != 0 || online != 1 || taken != 0 || cert.Subject.CommonName != "new" {
		t.Errorf("%d, %d and %d offers, and then %s", away, online, taken, cert.Subject)
	}
	if soonest := r.Certificates()[0]; soonest.Name != "new" || time.Until(soonest.Expires) > 600*time.Second {
		t.Errorf("the first to end is %+v", soonest)
	}
}
