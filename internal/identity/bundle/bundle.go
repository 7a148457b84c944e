// Package bundle reads and writes the one file that a client needs to join a fleet.
package bundle

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// Format is the newest format that this release reads, and the one that it writes.
const Format = 1

// maxBytes leaves room for the names and labels of a whole fleet in [SignedLabels].
const maxBytes = 8 << 20

// Role says whom a bundle is for. The broker goes by the certificate alone: a
// role only lets a program refuse a bundle that could not work for it.
type Role string

// The roles.
const (
	Device   Role = "device"
	Bridge   Role = "bridge"
	Operator Role = "operator"
	Viewer   Role = "viewer"
	// Join is the role of a join file. Its Certificate holds several certificates, each a login with which a device may ask for an identity.
	Join Role = "join"
)

// Bundle is the file's content. All but Format and Broker is optional.
type Bundle struct {
	Format int               `yaml:"format"`
	Broker string            `yaml:"broker"`
	Fleet  string            `yaml:"fleet,omitempty"`
	Role   Role              `yaml:"role,omitempty"`
	Name   string            `yaml:"name,omitempty"`
	Labels map[string]string `yaml:"labels,omitempty"`
	// SignedLabels, in a bridge's bundle, says that the fleet's authority signs each device's labels.
	SignedLabels *SignedLabels `yaml:"signedLabels,omitempty"`
	// Move, in a bridge's bundle or a join file, is the newest order to use another broker.
	Move *topics.Move `yaml:"move,omitempty"`
	// FormerBrokers, in a bridge's bundle, are the URLs that devices have been ordered to leave.
	FormerBrokers []string `yaml:"formerBrokers,omitempty"`
	// Signer is in a bridge's bundle alone.
	Signer *Signer `yaml:"signer,omitempty"`
	// KeyFile stands in for Key. A relative path starts at the bundle's folder.
	KeyFile string `yaml:"keyFile,omitempty"`
	// These are PEM text.
	CA          string `yaml:"ca,omitempty"`
	Certificate string `yaml:"certificate,omitempty"`
	Key         string `yaml:"key,omitempty"`
}

// Signer is the certificate authority with which the bridge signs devices' certificates.
type Signer struct {
	// Port is the broker's port that trusts it.
	Port int `yaml:"port"`
	// These are PEM text. Login is the certificate with which the bridge's issuer connects. Its key is the bundle's Key.
	Certificate string `yaml:"certificate"`
	Key         string `yaml:"key"`
	Login       string `yaml:"login"`
}

// SignedLabels says that every device's labels must be signed, apart from the devices in Except.
type SignedLabels struct {
	// Except are the devices that were enrolled with a certificate that holds no labels, each with its labels in the ledger.
	Except config.LongMap[map[string]string] `yaml:"except,omitempty"`
}

// Read reads a bundle, and makes its KeyFile usable from any directory. It does not read that file.
func Read(path string) (Bundle, error) {
	text, err := config.ReadLongText(path, maxBytes)
	if err != nil {
		return Bundle{}, err
	}
	b, err := Parse(text)
	if err != nil {
		return Bundle{}, fmt.Errorf("%s: %w", path, err)
	}
	if b.KeyFile, err = config.ExpandHome(b.KeyFile); err != nil {
		return Bundle{}, fmt.Errorf("%s: keyFile: %w", path, err)
	}
	if b.KeyFile != "" && !filepath.IsAbs(b.KeyFile) {
		b.KeyFile = filepath.Join(filepath.Dir(path), b.KeyFile)
	}
	return b, nil
}

// Parse reads a bundle's text.
func Parse(text []byte) (b Bundle, err error) {
	err = config.DecodeLongYAML(text, &b, "except")
	// The format is checked before err, since a newer format may have keys that this release rejects as unknown. The decoder reads past such keys.
	if b.Format > Format {
		return Bundle{}, fmt.Errorf("has the format %d, and this release reads up to %d: upgrade this program", b.Format, Format)
	} else if err != nil {
		return Bundle{}, fmt.Errorf("is no bundle, or was damaged on the way: %w", err)
	}
	return b, b.Validate()
}

// Validate says what is wrong with a bundle. [Parse] calls it.
func (b Bundle) Validate() error {
	switch {
	case b.Format < 1:
		return errors.New(`is no bundle, since it lacks the line "format: 1": outvane enroll makes one`)
	case b.Broker == "":
		return errors.New("broker: is missing: give the broker's URL, as in mqtts://broker.example.com")
	case !slices.Contains([]Role{"", Device, Bridge, Operator, Viewer, Join}, b.Role):
		return fmt.Errorf("role: %.40q is unknown: use device, bridge, operator, viewer or join", b.Role)
	case b.Role == Join && b.Key == "":
		return errors.New("key: is missing from this join file: copy the whole file again")
	case b.Key != "" && b.KeyFile != "":
		return errors.New("key and keyFile are both given: keep one")
	case b.Certificate == "" && (b.Key != "" || b.KeyFile != ""):
		return errors.New("certificate: is missing, though there is a key: copy the whole file again")
	}
	if err := input.CheckName(cmp.Or(b.Fleet, "default")); err != nil {
		return fmt.Errorf("fleet: %w", err)
	}
	for key, value := range b.Labels {
		if err := input.CheckLabel(key, value); err != nil {
			return fmt.Errorf("labels: %w", err)
		}
	}
	fields := [][2]string{{"ca", b.CA}, {"certificate", b.Certificate}, {"key", b.Key}}
	if s := b.Signer; s != nil {
		fields = append(fields, [][2]string{{"signer: certificate", s.Certificate}, {"signer: key", s.Key}, {"signer: login", s.Login}}...)
	}
	for _, field := range fields {
		if block, _ := pem.Decode([]byte(field[1])); block == nil && field[1] != "" {
			return fmt.Errorf("%s: is cut short or damaged: copy the whole file again", field[0])
		}
	}
	return b.checkName()
}

// checkName catches a name that was edited to differ from the certificate's. The broker would silently drop all that is sent under it.
func (b Bundle) checkName() error {
	block, _ := pem.Decode([]byte(b.Certificate))
	if block == nil {
		return nil
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return fmt.Errorf("certificate: %w: copy the whole file again", err)
	}
	if b.Name != "" && b.Name != cert.Subject.CommonName {
		return fmt.Errorf("name: %.80q differs from the certificate's name, %.80q: each name needs its own bundle, from outvane enroll", b.Name, cert.Subject.CommonName)
	}
	return nil
}

// Leaf returns the client certificate, or nil.
func (b Bundle) Leaf() *x509.Certificate {
	block, _ := pem.Decode([]byte(b.Certificate))
	if block == nil {
		return nil
	}
	cert, _ := x509.ParseCertificate(block.Bytes) // Parse has checked it
	return cert
}

// Certificates returns each certificate of a PEM text that can be read.
func Certificates(text string) (all []*x509.Certificate) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, cert)
		}
	}
	return all
}

// FromOutvane reports whether a certificate names an authority that outvane init has made. It checks no signature.
func FromOutvane(cert *x509.Certificate) bool {
	return slices.Contains(cert.Issuer.Organization, "Outvane")
}

// CheckRole returns an error if a program with this role cannot use the bundle.
func (b Bundle) CheckRole(role Role) error {
	if b.Role == Join && role != Device && role != Join {
		return fmt.Errorf("is a join file, which is for outvane-agent: give the %s its own bundle", role)
	} else if b.Role != "" && b.Role != Join && b.Role != role {
		return fmt.Errorf("is the %s's, and the broker would drop what a %s sends with it: give the %[2]s its own", b.Role, role)
	}
	return nil
}

// Encode returns the file's text.
func (b Bundle) Encode() ([]byte, error) {
	var out bytes.Buffer
	if b.Role == Join {
		out.WriteString("# An Outvane join file, for outvane-agent --bundle.")
	} else {
		out.WriteString("# An Outvane bundle, for --bundle.")
	}
	if b.Key != "" {
		out.WriteString(" It holds a private key: keep it secret.")
	}
	out.WriteString("\n")
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(b), encoder.Close())
	return out.Bytes(), err
}
