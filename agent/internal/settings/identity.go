package settings

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"

	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
)

// managed reports whether the agent manages the identity, which it does if there is a bundle and no --cert-file overrides it.
func (c *Settings) managed() bool { return c.Broker.Bundle != "" && c.Broker.TLS.CertFile == "" }

// loadIdentity sets the login to start with: the last that worked, or else what the settings give.
func (c *Settings) loadIdentity() error {
	fallback := *c
	endpoint, err := c.applyLogin()
	if !c.managed() || c.CheckConfig && endpoint.Bundle.Role != bundle.Join {
		return err
	}
	last, stored := identity.LastGood(identity.Dir(c.DataDir))
	if !stored || c.CheckConfig && err != nil {
		return err
	}
	// A setting that contradicts a good file is an error for the operator to fix. A bad file must not stop the device.
	if err != nil && endpoint.URL != nil && endpoint.Bundle.CheckRole(bundle.Device) == nil && cmp.Or(fallback.Name, last.Name) != last.Name {
		return err
	}
	if err == nil {
		fallback.bundleLabels = c.bundleLabels
	}
	if last.Name != "" && last.Certificate != "" && fallback.Broker.Username == "" {
		fallback.Name = "" // the operator may have renamed the device
	}
	if fallback.Broker = fallback.Broker.With(last); !c.fleetGiven {
		fallback.Fleet = cmp.Or(last.Fleet, "default")
	}
	if _, lastErr := fallback.applyLogin(); lastErr != nil {
		return err
	}
	*c = fallback
	return nil
}

func (c *Settings) applyLogin() (mqtt.Endpoint, error) {
	endpoint, err := c.Broker.Resolve()
	if err != nil {
		return endpoint, err
	}
	return endpoint, cmp.Or(c.applyBundle(endpoint.Bundle), c.chooseName(endpoint))
}

// Identity returns the options of the device's identity, but for its clock, log and callbacks, and false if it needs none.
func (c *Settings) Identity() (identity.Options, bool) {
	o := identity.Options{
		Broker: c.Broker, Name: c.Name, BrokerDelivery: c.Delivery == "broker", Disk: identity.Dir(c.DataDir),
		ReadBundle: func() (bundle.Bundle, error) { return bundle.Read(c.Broker.Bundle) },
	}
	if c.fleetGiven {
		o.Fleet = c.Fleet
	}
	return o, c.managed()
}

// WithLogin returns the settings as they are while a login is in use.
func (c *Settings) WithLogin(login *identity.Login) *Settings {
	next := *c
	next.Broker, next.Fleet, next.Name = login.Broker, login.Fleet, login.Name
	return &next
}

// applyBundle takes from the bundle what the settings leave out.
func (c *Settings) applyBundle(b bundle.Bundle) error {
	if err := b.CheckRole(bundle.Device); err != nil {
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
		signed, _ := enrolment.LabelsOf(cert)
		maps.DeleteFunc(b.Labels, func(key, value string) bool {
			enrolled, isSigned := signed.Values[key]
			return isSigned && enrolled == value
		})
	}
	if len(b.Labels) > 0 {
		maps.Copy(b.Labels, c.bundleLabels)
		c.bundleLabels = b.Labels
	}
	c.addBundleLabels()
	return c.validate()
}

func (c *Settings) addBundleLabels() {
	if len(c.bundleLabels) > 0 {
		labels := maps.Clone(c.bundleLabels)
		maps.Copy(labels, c.Labels)
		c.Labels = labels
	}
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
