package identity

import (
	"cmp"
	"encoding/pem"
	"net"
	"net/url"
	"strconv"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/input"
)

// credentials are a bundle, with all that renewals and moves have changed.
type credentials struct {
	Bundle bundle.Bundle `yaml:"bundle"`
	// File is the digest of the operator's bundle that they began as. It is empty for a device that has joined.
	File string `yaml:"file,omitempty"`
	// FromBridge says that the bridge has signed the certificate.
	FromBridge bool `yaml:"fromBridge,omitempty"`
	// ReturnCertificate is the login with which to ask for a new certificate once the device's has expired.
	ReturnCertificate string `yaml:"returnCertificate,omitempty"`
	// DevicePort is the broker's port for certificates that the bridge has signed. Zero means the URL's own port.
	DevicePort int `yaml:"devicePort,omitempty"`
	// Move is the sequence number of the newest move order that the broker's URL already reflects.
	Move int64 `yaml:"move,omitempty"`
	// Moved says that a move order has replaced the URL.
	Moved bool `yaml:"moved,omitempty"`
}

// address returns the broker's URL for a certificate that the bridge has signed or, if fromBridge is false, the root CA.
func (m *Machine) address(c credentials, fromBridge bool) string {
	address := cmp.Or(m.o.Broker.GivenURL(), c.Bundle.Broker)
	u, err := url.Parse(address)
	if err != nil || !fromBridge || c.DevicePort == 0 {
		return address
	}
	u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(c.DevicePort))
	return u.String()
}

func (m *Machine) loginOf(c credentials) *Login {
	login := &Login{Broker: m.o.Broker.With(c.Bundle).At(m.address(c, c.FromBridge)), Fleet: m.fleetOf(c.Bundle), Name: m.o.Name}
	if name := nameOf(c.Bundle); m.o.Broker.Username == "" && c.Bundle.Certificate != "" && input.CheckName(name) == nil {
		login.Name = name
	}
	return login
}

func (m *Machine) fleetOf(b bundle.Bundle) string { return cmp.Or(m.o.Fleet, b.Fleet, "default") }

func nameOf(b bundle.Bundle) string {
	if cert := b.Leaf(); cert != nil {
		return cert.Subject.CommonName
	}
	return b.Name
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
