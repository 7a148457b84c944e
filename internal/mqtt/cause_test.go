package mqtt_test

import (
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func TestARealBrokersRefusalsHaveTheirCauses(t *testing.T) {
	t.Parallel()
	pki := sandbox.NewPKI(t)
	secure := sandbox.StartBroker(t, sandbox.BrokerOptions{TLS: pki, ClientCerts: true})
	plain := sandbox.StartBroker(t, sandbox.BrokerOptions{Passwords: map[string]string{"a": "b"}})
	stranger := sandbox.NewPKI(t)
	unknown := stranger.Client("a")
	for name, c := range map[string]struct {
		broker mqtt.Broker
		want   topics.OutageCause
	}{
		"nothing listens":        {mqtt.Broker{URL: "mqtt://" + sandbox.FreeAddr(t)}, topics.OutagePortClosed},
		"no password":            {mqtt.Broker{URL: plain.URL}, topics.OutageLoginRefused},
		"another authority":      {mqtt.Broker{URL: secure.URL, TLS: config.TLS{CAFile: stranger.CAFile}}, topics.OutageTLS},
		"a stranger's identity":  {mqtt.Broker{URL: secure.URL, TLS: config.TLS{CAFile: pki.CAFile, CertFile: unknown.CertFile, KeyFile: unknown.KeyFile}}, topics.OutageTLS},
		"a file that is missing": {mqtt.Broker{URL: secure.URL, TLS: config.TLS{CAFile: pki.CAFile + ".gone"}}, topics.OutageUnknown},
	} {
		_, err := mqtt.Dial(t.Context(), mqtt.Options{Broker: c.broker, ClientID: "a"}, nil, func(mqtt.Message) {})
		if got := mqtt.CauseOf(err); err == nil || got != c.want {
			t.Errorf("%s: got %s for %v", name, got, err)
		}
	}

	login := mqtt.Broker{URL: plain.URL, Username: "a", PasswordFile: sandbox.WriteFile(t, "p", "b")}
	conn, err := mqtt.Dial(t.Context(), mqtt.Options{Broker: login, ClientID: "a", KeepAlive: time.Minute}, nil, func(mqtt.Message) {})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	plain.Restart()
	if <-conn.Done(); mqtt.CauseOf(conn.Err()) != topics.OutageClosed {
		t.Errorf("a restart: got %s for %v", mqtt.CauseOf(conn.Err()), conn.Err())
	}
}

func TestTheNetworksErrorsHaveTheirCauses(t *testing.T) {
	for err, want := range map[error]topics.OutageCause{
		os.NewSyscallError("connect", syscall.ENETUNREACH):                           topics.OutageNoRoute,
		os.NewSyscallError("connect", syscall.EHOSTUNREACH):                          topics.OutageNoRoute,
		os.NewSyscallError("connect", syscall.ETIMEDOUT):                             topics.OutageNoAnswer,
		&net.DNSError{Err: "no such host", IsNotFound: true}:                         topics.OutageDNS,
		&net.DNSError{Err: "read udp [::1]:1->[::1]:53: read: connection refused"}:   topics.OutageDNS,
		&net.DNSError{Err: "dial udp 192.0.2.1:53: connect: network is unreachable"}: topics.OutageNoRoute,
	} {
		if got := mqtt.CauseOf(&net.OpError{Op: "dial", Err: err}); got != want {
			t.Errorf("%v: got %s, want %s", err, got, want)
		}
	}
}
