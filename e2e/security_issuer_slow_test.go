//go:build slow

package e2e

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// asker speaks the device's side of the protocol by hand, so that it can also do what no agent would.
type asker struct {
	f       *secured
	key     string // PEM
	request topics.IdentityRequest
	name    string // what it is called unless it is given another
	issued  topics.IdentityAnswer
}

func (f *secured) newAsker(serialNumber string) *asker {
	f.t.Helper()
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	public, publicErr := x509.MarshalPKIXPublicKey(key.Public())
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err = errors.Join(keyErr, privateErr, publicErr, err); err != nil {
		f.t.Fatal(err)
	}
	return &asker{
		f: f, key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})), name: enrolment.NameFor("clone", enrolment.KeyID(public)),
		request: topics.IdentityRequest{CSR: csr, Hostname: "clone", SerialNumber: serialNumber, Board: "Pi\x1b[2J 5", Addresses: []string{"192.0.2.7"}},
	}
}

// await asks until the answer has the result, and a message that holds the text.
func (a *asker) await(login bundle.Bundle, result topics.IdentityResult, text string) (answer topics.IdentityAnswer) {
	t, fleet, name := a.f.t, a.f.Fleet, login.Leaf().Subject.CommonName
	t.Helper()
	payload, _ := json.Marshal(a.request)
	l, err := tryLogin(t, mqtt.Broker{InMemory: &login}, name, topics.IdentityAnswerTopic(fleet, name))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	var asked time.Time
	sandbox.Eventually(t, fmt.Sprint(name, " is answered ", result), func() error {
		if time.Since(asked) > time.Second {
			asked = time.Now()
			l.publish(string(payload), topics.IdentityRequestTopic(fleet, name))
		}
		heard := l.all()
		for _, message := range heard {
			_, body, _ := strings.Cut(message, " ")
			if answer = (topics.IdentityAnswer{}); json.Unmarshal([]byte(body), &answer) == nil && answer.Result == result && strings.Contains(answer.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("it has heard %.500q", heard)
	})
	if result == topics.IdentityIssued {
		a.issued, a.request.Certificate = answer, answer.Certificate
	}
	return answer
}

func (a *asker) join(file string, result topics.IdentityResult, text string) {
	a.f.t.Helper()
	login := a.f.readBundle(filepath.Join(a.f.work, file))
	pair, err := tls.X509KeyPair([]byte(login.Certificate), []byte(login.Key))
	if err != nil {
		a.f.t.Fatal(err)
	}
	digest := sha256.Sum256(a.request.CSR)
	a.request.Token = pair.Leaf.Raw
	if a.request.TokenSignature, err = pair.PrivateKey.(crypto.Signer).Sign(rand.Reader, digest[:], crypto.SHA256); err != nil {
		a.f.t.Fatal(err)
	}
	a.await(login, result, text)
}

func (a *asker) login(der []byte) bundle.Bundle {
	return bundle.Bundle{Broker: "mqtts://" + a.f.deviceAddr, CA: a.f.readBundle(a.f.bundle("operator")).CA, Key: a.key, Certificate: certificateText(der)}
}

func (a *asker) expectName(name, labels string) {
	a.f.t.Helper()
	cert := a.login(a.issued.Certificate).Leaf()
	if signed, _ := enrolment.LabelsOf(cert); cert.Subject.CommonName != name || signed.URI().RawQuery != labels {
		a.f.t.Fatalf("it is %s with %v, want %s with %s", cert.Subject.CommonName, signed.Values, name, labels)
	}
}

func (a *asker) expectRevoked() {
	a.f.t.Helper()
	for _, der := range [][]byte{a.issued.Certificate, a.issued.ReturnCertificate} {
		login := a.login(der)
		endpoint, err := mqtt.Broker{InMemory: &login}.Resolve()
		if err == nil {
			err = endpoint.ProbeTLS(a.f.t.Context())
		}
		if !mqtt.Revoked(err) {
			a.f.t.Errorf("the broker answers %s with %v", login.Leaf().Subject, err)
		}
	}
}

// startAgent runs an agent with the certificate that was issued last.
func (a *asker) startAgent(name string) *stack.Agent {
	a.f.t.Helper()
	login := a.login(a.issued.Certificate)
	login.Format, login.Fleet, login.Name = bundle.Format, a.f.Fleet, name
	text, _ := login.Encode()
	return a.f.StartAgent(name, "--broker", login.Broker, "--bundle", sandbox.WriteFile(a.f.t, "bundle.yaml", string(text)))
}

// awaitLabelled runs an agent on what was issued, until its EdgeDevice has a label.
func (a *asker) awaitLabelled(name, key, value string) {
	a.f.t.Helper()
	a.startAgent(name)
	a.f.AwaitDevice(name, "has the labels that the bridge signed", func(d *v1alpha1.EdgeDevice) bool { return d.Labels[v1alpha1.DeviceLabelPrefix+key] == value })
}

func TestSlowARunningBridgeTakesUpASigner(t *testing.T) {
	f := newSecured(t)
	joinCluster(f.Stack, shared)
	f.startBroker()
	earlier := f.readBundle(f.bundle("bridge"))
	earlier.Signer = nil
	text, _ := earlier.Encode()
	path := sandbox.WriteFile(t, "bridge.yaml", string(text))
	f.StartBridge("--bundle", path)
	awaitPrinted(t, f.tool("doctor", "--kubernetes=false", "--wait", "5s"), "^warn +renewal .*start it with the bridge.yaml of this folder")
	if err := os.Rename(f.carried("bridge"), path); err != nil {
		t.Fatal(err)
	}
	f.run("token", "create", "--out", "join.yaml", "--auto-approve", "--labels", "site=lyon")
	device := f.newAsker("")
	device.join("join.yaml", topics.IdentityIssued, "")
	device.awaitLabelled(device.name, "site", "lyon")
}

func TestSlowApprovalsAndUsesOutlastALeader(t *testing.T) {
	f := newSecured(t)
	joinCluster(f.Stack, shared)
	f.startBroker()
	first := f.StartBridge("--bundle", f.bundle("bridge"))
	f.run("token", "create", "--out", "join.yaml", "--uses", "2", "--labels", "site=lyon,tier=1")
	a, b, c := f.newAsker("sn-a"), f.newAsker("sn-b"), f.newAsker("sn-c")
	for _, box := range []*asker{a, b, c} {
		box.join("join.yaml", topics.IdentityWaiting, box.name)
	}
	awaitPrinted(t, f.tool("approve"), "^"+a.name+` +Waiting +sn-a +Pi \[2J 5 +192\.0\.2\.7 `, b.name, c.name)
	f.fails([]string{"approve", "--all"}, "has 2 of its 2 uses left, too few for 3")
	f.fails([]string{"approve", "sn-a", "--name", "bridge_" + f.Fleet}, "not a valid name")
	name := named(f.Stack, "pi")
	f.run("approve", "sn-a", "--name", name, "--labels", "tier=2")
	f.fails([]string{"approve", "sn-b", "--name", name}, "enrolled already")
	f.run("approve", "--deny", b.name)

	f.StartBridge("--bundle", f.bundle("bridge"))
	first.Kill()
	a.join("join.yaml", topics.IdentityIssued, "")
	a.expectName(name, "site=lyon&tier=2")
	b.join("join.yaml", topics.IdentityRefused, "denied")
	f.run("approve", b.name)
	b.join("join.yaml", topics.IdentityIssued, "")
	c.join("join.yaml", topics.IdentityRefused, "no use left")
	awaitPrinted(t, f.tool("token", "list"), ` Spent +2 +2 `)

	a.awaitLabelled(name, "tier", "2")
	awaitPrinted(t, f.tool("list"), "^"+name+` +device +20\S+ +reported +site=lyon,tier=2`, `^signer_\S+ +signer +\S+ +reported`, `^broker_\S+ +broker +\S+ +reported`)
	awaitPrinted(t, f.tool("doctor", "--kubernetes=false"), "^ok +renewal")
}

func TestSlowRetiredAndReplacedKeysStayOutWithoutTheBridgesState(t *testing.T) {
	f := newSecured(t)
	f.startBroker()
	f.run("token", "create", "--out", "auto.yaml", "--auto-approve")
	manual := regexp.MustCompile(`token (\w+),`).FindStringSubmatch(f.run("token", "create", "--out", "manual.yaml"))[1]
	start := func() *stack.Bridge { return f.StartBridge("--bundle", f.bundle("bridge"), "--data-dir", t.TempDir()) }
	bridge := start()
	gone, old, spare, last := f.newAsker(""), f.newAsker(""), f.newAsker("sn"), f.newAsker("")
	gone.join("auto.yaml", topics.IdentityIssued, "")
	gone.await(gone.login(gone.issued.ReturnCertificate), topics.IdentityIssued, "")

	// Neither the folder nor any bridge knows of it.
	bridge.Kill()
	f.run("retire", gone.name, "--reload", f.reloadCommand(), "--kubernetes=false")
	gone.expectRevoked()
	start()
	gone.request.Certificate = nil
	gone.join("auto.yaml", topics.IdentityIssued, "")
	gone.expectRevoked()

	old.join("auto.yaml", topics.IdentityIssued, "")
	f.run("renew", old.name, "--labels", "site=oslo")
	old.await(old.login(old.issued.Certificate), topics.IdentityIssued, "")
	old.expectName(old.name, "site=oslo")
	spare.join("manual.yaml", topics.IdentityWaiting, "")
	f.run("replace", old.name, "--with", "sn", "--reload", f.reloadCommand())
	old.expectRevoked()
	old.join("auto.yaml", topics.IdentityRefused, "retired or replaced")
	spare.join("manual.yaml", topics.IdentityIssued, "")
	spare.expectName(old.name, "site=oslo")

	last.join("auto.yaml", topics.IdentityIssued, "")
	f.run("replace", old.name, "--with", last.name, "--reload", f.reloadCommand())
	spare.expectRevoked()
	last.await(last.login(last.issued.Certificate), topics.IdentityIssued, "")
	last.expectName(old.name, "site=oslo")
	renamed := last.startAgent(old.name)
	renamed.AwaitDrained()
	renamed.Kill()
	f.run("retire", last.name, "--reload", f.reloadCommand(), "--kubernetes=false")
	last.await(last.login(last.issued.Certificate), topics.IdentityIssued, "")

	f.run("token", "revoke", manual)
	f.newAsker("").join("manual.yaml", topics.IdentityRefused, "is revoked")
	f.reload()
	if _, err := tryLogin(t, mqtt.Broker{Bundle: filepath.Join(f.work, "manual.yaml")}, ""); !mqtt.CertificateRefused(err) && !strings.Contains(fmt.Sprint(err), "revoked") {
		t.Errorf("the broker answers a revoked join file with %v", err)
	}
}

func TestSlowTheCloudsCertificatesAreRenewedWithNoVisit(t *testing.T) {
	f := newSecured(t)
	own := []string{"renew", "broker_" + f.Fleet, "signer_" + f.Fleet}
	f.run(append(own, "--valid-for", "100s")...)
	end := time.Now().Add(100 * time.Second)
	f.startBroker()
	f.run("token", "create", "--out", "join.yaml", "--auto-approve")
	bridge := f.StartBridge("--bundle", f.bundle("bridge"))
	awaitEnds := func(test func(time.Time) bool) {
		t.Helper()
		for _, certificate := range []string{"broker", "bridge", "signer"} {
			sandbox.Eventually(t, "the end of the "+certificate, func() error {
				seconds, err := bridge.Metric("outvane_bridge_certificate_expiry_timestamp_seconds", `certificate="`+certificate)
				if seconds == 0 || !test(time.Unix(int64(seconds), 0)) {
					return errors.Join(fmt.Errorf("it is at %v", seconds), err)
				}
				return nil
			})
		}
	}
	awaitEnds(end.After)
	device := f.newAsker("")
	device.join("join.yaml", topics.IdentityIssued, "")

	f.run(own...)
	f.reload()
	awaitEnds(end.Before)
	time.Sleep(time.Until(end) + time.Second) // only then would the old ones be refused
	device.await(device.login(device.issued.Certificate), topics.IdentityIssued, "")

	// A stolen signer is replaced, and its devices get their names back by their join file.
	stolen := f.signedByBridge("any")
	f.run("retire", "signer_"+f.Fleet, "--reload", f.reloadCommand(), "--kubernetes=false")
	f.run("init")
	f.reload()
	if _, err := tryLogin(t, mqtt.Broker{InMemory: &stolen}, ""); !mqtt.CertificateRefused(err) {
		t.Errorf("the broker answers the old signer with %v", err)
	}
	bridge.Restart()
	device.join("join.yaml", topics.IdentityIssued, "")
	device.expectName(device.name, "")
	device.await(device.login(device.issued.Certificate), topics.IdentityIssued, "")
}

func TestSlowAFloodOfJoinsHoldsUpNoRenewalAndNoSample(t *testing.T) {
	f := newSecured(t)
	f.run("enroll", "a")
	f.startBroker()
	f.run("token", "create", "--out", "join.yaml", "--auto-approve")
	bridge := f.StartBridge("--bundle", f.bundle("bridge"))
	device := f.newAsker("")
	device.join("join.yaml", topics.IdentityIssued, "")
	flooder := f.login(filepath.Join(f.work, "join.yaml"))
	go func() {
		m := mqtt.Message{Topic: topics.IdentityRequestTopic(f.Fleet, enrolment.JoinLogins(f.Fleet)[0]), Payload: make([]byte, 20_000)}
		for flooder.Deliver(t.Context(), m) == nil {
		}
	}()
	sandbox.Eventually(t, "the flood is dropped", func() error {
		if dropped, err := bridge.Metric("outvane_bridge_identity_requests_total", "dropped"); dropped < 1000 {
			return errors.Join(fmt.Errorf("%v are", dropped), err)
		}
		return nil
	})
	device.await(device.login(device.issued.Certificate), topics.IdentityIssued, "")
	f.StartAgent("a", "--bundle", f.bundle("devices/a")).AwaitDrained()
	if refused, err := bridge.Metric("outvane_bridge_refusals_total"); refused != 0 || err != nil {
		t.Errorf("%v of them reached the bridge's own connection: %v", refused, err)
	}
}
