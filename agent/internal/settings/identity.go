package settings

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
)

// applyBundle takes from the bundle what the settings leave out.
func (c *Settings) applyBundle(b bundle.Bundle) error {
	if err := b.Suits(bundle.Device); err != nil {
		return fmt.Errorf("bundle: %s %w", c.Broker.Bundle, err)
	}
	if c.Name == "" && b.Name != "" {
		if err := input.CheckName(b.Name); err != nil {
			return fmt.Errorf("bundle: name: %w", err)
		}
		c.Name = b.Name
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
		maps.Copy(b.Labels, c.Labels)
		c.Labels = b.Labels
	}
	return c.validate()
}

// chooseName prefers the certificate's name, since a broker that takes it as
// the username drops in silence all that is published under another.
func (c *Settings) chooseName(endpoint mqtt.Endpoint) error {
	if cert := endpoint.Certificate(); cert != nil && c.Broker.Username == "" && input.CheckName(cert.Subject.CommonName) == nil {
		if c.Name != "" && c.Name != cert.Subject.CommonName {
			return fmt.Errorf("name: %q differs from the client certificate's name, %q: leave --name out, or set --username if the broker goes by that", c.Name, cert.Subject.CommonName)
		}
		c.Name = cert.Subject.CommonName
	}
	if c.Name != "" {
		return nil
	}
	hostname, err := os.Hostname()
	if c.Name = validName(hostname); err != nil || c.Name == "" {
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
