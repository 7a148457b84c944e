package sandbox

import (
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"
)

// mqtt runs mosquitto_pub or mosquitto_sub against addr.
func mqtt(t *testing.T, verb, addr string, args ...string) (string, error) {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	return Command{Path: Tool(t, "mosquitto_"+verb), Args: append([]string{"-h", host, "-p", port, "-q", "1"}, args...)}.Output(t)
}

func TestBrokerEnforcesPasswordsAndItsACLAfterARestart(t *testing.T) {
	b := StartBroker(t, BrokerOptions{
		Passwords: map[string]string{"ann": "se:cret"},
		ACL:       "topic read #\nuser ann\ntopic read #\ntopic write mine",
	})
	b.Restart()
	for _, login := range [][]string{nil, {"-u", "ann", "-P", "wrong"}} {
		if _, err := mqtt(t, "pub", b.Addr, append(login, "-t", "mine", "-n")...); err == nil {
			t.Errorf("login %q was let in", login)
		}
	}
	for _, topic := range []string{"theirs", "mine"} {
		_, err := mqtt(t, "pub", b.Addr, "-u", "ann", "-P", "se:cret", "-r", "-t", topic, "-m", topic)
		must(t, err)
	}
	got, err := mqtt(t, "sub", b.Addr, "-u", "ann", "-P", "se:cret", "-t", "theirs", "-t", "mine", "-C", "1")
	if got != "mine\n" {
		t.Errorf("the first retained message is %q, %v; want mine", got, err)
	}
}

func TestBrokerTakesOnlyValidClientCertificates(t *testing.T) {
	pki := NewPKI(t)
	b := StartBroker(t, BrokerOptions{TLS: pki, ClientCerts: true})
	publish := func(cert Cert) error {
		_, err := mqtt(t, "pub", b.Addr, "--cafile", pki.CAFile, "--cert", cert.CertFile, "--key", cert.KeyFile, "-t", "a", "-n")
		return err
	}
	must(t, publish(pki.Client("pi-1")))
	b.AwaitLog("u'pi-1'")
	for name, cert := range map[string]Cert{
		"expired": pki.Issue(CertOptions{Name: "pi-1", NotAfter: time.Now().Add(-time.Hour)}),
		"early":   pki.Issue(CertOptions{Name: "pi-1", NotBefore: time.Now().Add(time.Hour)}),
		"foreign": NewPKI(t).Client("pi-1"),
	} {
		if publish(cert) == nil {
			t.Errorf("the %s certificate was let in", name)
		}
	}
}

func TestBrokerAnswersOverWebSocket(t *testing.T) {
	for scheme, pki := range map[string]*PKI{"ws://": nil, "wss://": NewPKI(t)} {
		b := StartBroker(t, BrokerOptions{WebSocket: true, TLS: pki})
		url := b.URLVia(StartProxy(t, b.Addr))
		if !strings.HasPrefix(url, scheme) {
			t.Fatalf("the URL is %s, want %s", url, scheme)
		}
		config, err := websocket.NewConfig(url+"/mqtt", url)
		must(t, err)
		config.Protocol = []string{"mqtt"}
		if pki != nil {
			config.TlsConfig = pki.TLSConfig()
		}
		conn, err := config.DialContext(t.Context())
		must(t, err)
		send(t, conn, "\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01a") // CONNECT
		expect(t, conn, "\x20\x02\x00\x00")                            // CONNACK: accepted
		conn.Close()
	}
}
