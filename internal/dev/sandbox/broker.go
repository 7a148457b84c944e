package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// BrokerOptions configures mosquitto. The zero value is its defaults, open to
// anyone on plain TCP. It keeps nothing across a restart.
type BrokerOptions struct {
	Config      string            // more lines for mosquitto.conf, after the listener
	ACL         string            // the text of an acl_file
	Passwords   map[string]string // by user; if there are any, nobody else gets in
	TLS         *PKI              // serve TLS, with its Server certificate
	ClientCerts bool              // with TLS: require one, and take its name as the user
	// WebSocket puts a gateway in front of the broker, as an ingress would, because
	// many builds of mosquitto lack the protocol. TLS then ends at the gateway.
	WebSocket bool
}

// Broker is a running mosquitto.
type Broker struct {
	*Process
	URL     string // mqtt://, mqtts://, ws:// or wss://, then Addr
	Addr    string
	ACLFile string // with an ACL: rewrite it and send SIGHUP to change the rules
}

// StartBroker starts mosquitto and waits until it takes connections.
func StartBroker(t T, options BrokerOptions) *Broker {
	t.Helper()
	if options.ClientCerts && (options.TLS == nil || options.WebSocket) {
		t.Fatalf("BrokerOptions.ClientCerts needs TLS and no WebSocket")
	}
	addr := FreeAddr(t)
	b := &Broker{Addr: addr}
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	config := []string{
		// Started as root it would change user, and then neither read our files nor
		// die with us. For other users this line does nothing.
		"user root",
		"log_dest stderr",
		"set_tcp_nodelay true",
		fmt.Sprint("allow_anonymous ", len(options.Passwords) == 0),
	}
	if len(options.Passwords) > 0 {
		config = append(config, "password_file "+passwordFile(t, options.Passwords))
	}
	if options.ACL != "" {
		b.ACLFile = WriteFile(t, "acl", options.ACL+"\n")
		config = append(config, "acl_file "+b.ACLFile)
	}

	scheme := "mqtt"
	config = append(config, "listener "+port+" "+host)
	if options.WebSocket {
		scheme = "ws"
		b.Addr = startGateway(t, addr, options.TLS)
	} else if pki := options.TLS; pki != nil {
		config = append(config, "cafile "+pki.CAFile, "certfile "+pki.Server.CertFile, "keyfile "+pki.Server.KeyFile)
	}
	if options.ClientCerts {
		config = append(config, "require_certificate true", "use_identity_as_username true")
	}
	config = append(config, options.Config, "")

	if options.TLS != nil {
		scheme += "s"
	}
	b.URL = scheme + "://" + b.Addr
	b.Process = Command{
		Path:  Tool(t, "mosquitto"),
		Args:  []string{"-c", WriteFile(t, "mosquitto.conf", strings.Join(config, "\n"))},
		Ready: func() error { return hangUp(addr) },
	}.Start(t)
	return b
}

// hangUp connects, hangs up, and waits for the broker to do the same. A connection
// alone proves too little: mosquitto listens before it handles signals.
func hangUp(addr string) error {
	conn, err := net.DialTimeout("tcp", addr, Timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(Timeout)), conn.(*net.TCPConn).CloseWrite()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// URLVia returns the URL that reaches the broker through a proxy.
func (b *Broker) URLVia(proxy *Proxy) string {
	return strings.TrimSuffix(b.URL, b.Addr) + proxy.Addr
}

func passwordFile(t T, passwords map[string]string) string {
	t.Helper()
	path := WriteFile(t, "passwords", "")
	// One at a time: -U, which hashes a whole file, cuts a password at a colon.
	for name, password := range passwords {
		_, err := Command{Path: Tool(t, "mosquitto_passwd"), Args: []string{"-b", path, name, password}}.Output(t)
		must(t, err)
	}
	return path
}
