package mqtt

import (
	"crypto/tls"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/pki"
)

func TestADevicesClockCannotKeepItFromItsBroker(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	newFleet := func() (*pki.Authority, tls.Certificate) {
		dir := filepath.Join(t.TempDir(), "pki")
		_, err := pki.Init(dir, pki.InitOptions{Hosts: []string{"broker.test"}})
		check(err)
		a, err := pki.Open(dir, "")
		check(err)
		defer a.Close()
		_, err = a.Enroll(bundle.Device, []pki.Request{{Name: "a"}}, 0)
		check(err)
		broker, err := tls.LoadX509KeyPair(a.PathOf("broker_default"), filepath.Join(a.BrokerDir(), "default.broker.key"))
		check(err)
		return a, broker
	}
	a, genuine := newFleet()
	_, foreign := newFleet()
	operator, err := Broker{Bundle: a.PathOf("operator_default")}.Resolve()
	check(err)

	for _, c := range []struct {
		login, url string
		year       int
		shown      tls.Certificate
		want       string
	}{
		{"a", "", 1901, genuine, ""},
		{"a", "", 2106, genuine, ""},
		{"a", "mqtts://other.test", 2106, genuine, "not other.test"},
		{"a", "", 2106, foreign, "unknown authority"},
		{"a", "", 2106, operator.TLS.Certificates[0], "x509:"},
		{"bridge_default", "", 2106, genuine, "expired"},
	} {
		e, err := Broker{URL: c.url, Bundle: a.PathOf(c.login)}.Resolve()
		check(err)
		e.TLS.Time = func() time.Time { return time.Date(c.year, 1, 1, 0, 0, 0, 0, time.UTC) }
		listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{c.shown}})
		check(err)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = conn.Read(make([]byte, 1)) // it makes the handshake
				conn.Close()
			}
		}()
		socket, err := net.Dial("tcp", listener.Addr().String())
		check(err)
		_, err = startTLS(t.Context(), socket, e)
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || !isTLS(err)) {
			t.Errorf("%s at %q in %d: %v, want %q", c.login, c.url, c.year, err, c.want)
		}
		socket.Close()
		listener.Close()
	}
}
