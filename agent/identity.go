package agent

import (
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// adopt takes from the bundle what the settings leave out.
func (c *settings) adopt(b bundle.Bundle) error {
	if err := b.Suits(bundle.Device); err != nil {
		return fmt.Errorf("bundle: %s %w", c.broker.Bundle, err)
	}
	if c.name == "" && b.Name != "" {
		if err := input.CheckName(b.Name); err != nil {
			return fmt.Errorf("bundle: name: %w", err)
		}
		c.name = b.Name
	}
	// The certificate's labels are read with it, so that a renewal can change them.
	if cert := b.Leaf(); cert != nil {
		signed, _ := enrolment.Of(cert)
		maps.DeleteFunc(b.Labels, func(key, value string) bool {
			enrolled, isSigned := signed.Values[key]
			return isSigned && enrolled == value
		})
	}
	if len(b.Labels) > 0 {
		maps.Copy(b.Labels, c.labels)
		c.labels = b.Labels
	}
	return c.validate()
}

// withEnrolled returns the labels to ask for, and the certificate if it is the proof of any.
// The bridge lets the certificate's win, and tells the operator where the settings differ.
func withEnrolled(own map[string]string, cert *x509.Certificate) (labels map[string]string, proof []byte) {
	signed, ok := enrolment.Of(cert)
	if !ok {
		return own, nil
	}
	if maps.Copy(signed.Values, own); len(signed.Values) > topics.MaxItems {
		return own, cert.Raw
	}
	return signed.Values, cert.Raw
}

// chooseName prefers the certificate's name, since a broker that takes it as
// the username drops in silence all that is published under another.
func (c *settings) chooseName(endpoint mqtt.Endpoint) error {
	if cert := endpoint.Certificate(); cert != nil && c.broker.Username == "" && input.CheckName(cert.Subject.CommonName) == nil {
		if c.name != "" && c.name != cert.Subject.CommonName {
			return fmt.Errorf("name: %q differs from the client certificate's name, %q: leave --name out, or set --username if the broker goes by that", c.name, cert.Subject.CommonName)
		}
		c.name = cert.Subject.CommonName
	}
	if c.name != "" {
		return nil
	}
	hostname, err := os.Hostname()
	if c.name = validName(hostname); err != nil || c.name == "" {
		return fmt.Errorf("name: the hostname %q gives no usable name: set --name", hostname)
	}
	return nil
}

// validName turns a hostname such as Jetson_01 into a device's name.
func validName(hostname string) string {
	name := regexp.MustCompile(`[^a-z0-9.]+`).ReplaceAllString(strings.ToLower(hostname), "-")
	name = regexp.MustCompile(`[-.]*\.[-.]*`).ReplaceAllString(name, ".")
	name = strings.TrimLeft(name, "-.")
	return strings.TrimRight(name[:min(len(name), 63)], "-.")
}
