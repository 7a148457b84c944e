package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

func TestDoctorNamesEachBrokenLinkInTurn(t *testing.T) {
	f := newSecured(t)
	name := named(f.Stack, "a")
	f.run("enroll", name)
	device, brief := f.bundle("devices/"+name), []string{"--wait", "1s"}
	doctor := func(args ...string) []string { return append([]string{"doctor"}, args...) }

	f.startBroker()

	byName := strings.Replace(f.Broker.URL, "127.0.0.1", "localhost", 1)
	ca := filepath.Join(f.work, "outvane-pki", f.Fleet, "ca.crt")
	f.fails(doctor("--bundle", device, "--broker", byName), "^BROKEN +TLS .*outvane init --host")
	f.fails(doctor("--broker", f.Broker.URL, "--ca-file", ca), "^BROKEN +TLS +the broker refuses a client with no certificate")
	f.fails(doctor("--bundle", device, "--ca-file", sandbox.NewPKI(t).CAFile), "^BROKEN +TLS +the broker's certificate is not from")

	f.run("enroll", "--viewer", "v") // and the broker has not reloaded
	f.fails(doctor(append(brief, "--bundle", f.bundle("viewers/v"))...), "^ok +TLS", "^BROKEN +ACL +logged in, and receives no message")
	powerless := []string{"--kubeconfig", shared.Kubeconfig, "--as", "system:serviceaccount:nowhere:nobody"}
	awaitFailure(t, f.tool(doctor(append(powerless, brief...)...)...), "^ok +ACL", "^BROKEN +bridge +no bridge.* may not get leases")

	agent := f.StartAgent(name, "--bundle", device)
	onDevice := doctor("--bundle", device, "--socket", agent.Socket)

	f.StartBridge("--bundle", f.bundle("bridge"))
	agent.AwaitDrained()
	inCluster := doctor(name, "--kubeconfig", shared.Kubeconfig)
	awaitPrinted(t, f.tool(onDevice...), "^(ok|warn) +ack +the bridge acks")
	awaitPrinted(t, f.tool(doctor("--bundle", f.bundle("bridge"))...), "^- +ACL +logging in would evict")
	awaitPrinted(t, f.tool(inCluster...), "^ok +ack +the bridge acks "+name, "^ok +CRDs", "^ok +RBAC")
	f.fails(doctor(powerless...), "^BROKEN +RBAC .* may not get leases")

	for _, client := range []string{name, "bridge_" + f.Fleet} {
		if n := strings.Count(f.Broker.Log(), " as "+client+" ("); n != 1 {
			t.Errorf("%s has logged in %d times, so doctor has evicted it:\n%s", client, n, f.Broker.Log())
		}
	}
}

// awaitFailure is for a command with a short wait, which on a slow machine may stop at an earlier link.
func awaitFailure(t *testing.T, command sandbox.Command, patterns ...string) {
	t.Helper()
	sandbox.Eventually(t, command.String(), func() error {
		out, err := command.Output(t)
		if err == nil {
			return errors.New("it succeeds")
		}
		return showsAll(out, patterns...)
	})
}

func TestAKeyStaysOnTheDeviceAndARenewalNeedsNoRestart(t *testing.T) {
	f := newSecured(t)
	f.Cluster = shared
	name := named(f.Stack, "a")
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	keyDER, keyErr := x509.MarshalECPrivateKey(key)
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil || keyErr != nil {
		t.Fatal(err, keyErr)
	}
	keyFile := sandbox.WriteFile(t, "device.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})))
	csrFile := sandbox.WriteFile(t, "device.csr", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr})))
	f.run("enroll", name, "--csr", csrFile, "--key-path", keyFile, "--days", "5", "--labels", "site=lyon,rack=1")
	f.startBroker()
	f.StartBridge("--bundle", f.bundle("bridge"))
	agent := f.StartAgent(name, "--bundle", f.bundle("devices/"+name), "--labels", "floor=2")

	expires := func(days int, expiring bool) func(*v1alpha1.EdgeDevice) bool {
		return func(d *v1alpha1.EdgeDevice) bool {
			end := d.Status.CertificateExpiry
			return end != nil && end.Sub(time.Now().AddDate(0, 0, days)).Abs() < 24*time.Hour &&
				strings.Contains(d.Status.Problems, topics.CertificateExpiring) == expiring
		}
	}
	labels := f.AwaitDevice(name, "shows that its certificate expires soon", expires(5, true)).Labels
	if got := fmt.Sprint(labels[v1alpha1.DeviceLabelPrefix+"site"], " ", labels[v1alpha1.DeviceLabelPrefix+"floor"]); got != "lyon 2" {
		t.Errorf("the bundle's labels and the flag's gave %q", got)
	}

	if out := f.run("renew", "--within", "30"); strings.Count(out, "valid until") != 1 {
		t.Errorf("renew --within 30 printed:\n%s", out)
	}
	agent.Link.Cut() // sooner than the agent's next look at the file
	agent.Link.Restore()
	f.AwaitDevice(name, "shows the new certificate", expires(3*365, false))
	agent.AwaitDrained()
}
