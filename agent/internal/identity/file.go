package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

// operatorFile is what is known of the file that --bundle names.
type operatorFile struct {
	attempts
	// candidate is the file, if it should replace the credentials that are kept.
	candidate *bundle.Bundle
	// join is the last good file, if that is a join file.
	join *bundle.Bundle
	// digest is that of the last reading, and empty if that failed.
	digest   string
	unusable string
}

// ReadBundle looks for a new bundle. The machine has no timer for that, so call it now and then.
func (m *Machine) ReadBundle() {
	file, err := m.readFile()
	m.mu.Lock()
	defer m.unlock()
	m.takeFile(file, err, false)
}

func (m *Machine) readFile() (bundle.Bundle, error) {
	file, err := m.o.ReadBundle()
	if err != nil {
		return file, err
	}
	if err := file.CheckRole(bundle.Device); err != nil {
		return file, fmt.Errorf("the bundle %w", err)
	}
	m.mu.Lock()
	checked := m.file.digest
	m.mu.Unlock()
	if digestOf(file) != checked {
		_, err = m.o.Broker.With(file).Resolve()
	}
	return file, err
}

// digestOf is stored, so it must stay the same from one release to the next.
func digestOf(b bundle.Bundle) string {
	sum := sha256.Sum256([]byte(strings.Join([]string{b.Broker, b.Fleet, string(b.Role), b.Name, b.CA, b.Certificate, b.Key, b.KeyFile}, "\x00")))
	return hex.EncodeToString(sum[:16])
}

func (m *Machine) takeFile(file bundle.Bundle, err error, atStart bool) {
	f, digest := &m.file, digestOf(file)
	if err == nil && digest == f.digest {
		return
	}
	if err == nil {
		err = m.checkFile(file, atStart)
	}
	if err != nil {
		m.warnOnce(&f.unusable, err.Error(), "the bundle cannot be used, so the last good one is")
		f.digest, f.candidate, f.attempts = "", nil, attempts{}
		return
	}
	if f.unusable != "" {
		m.o.Log.Info().Msg("the bundle can be used again")
	}
	*f = operatorFile{digest: digest}
	if file.Role == bundle.Join {
		f.join, m.requestRetries.attempts = &file, attempts{}
	}
	switch kept := m.record.Kept; {
	case kept == nil && f.join == nil:
		m.requesting = nil
		m.use(nil)
		m.keep(m.credentialsOf(file))
	case kept == nil:
		if m.record.Join == nil || digestOf(*m.record.Join) != digest {
			m.record.Join = f.join
		}
	case !m.isInUse(file):
		f.candidate = &file
	case file.Move != nil:
		m.receiveMove(*file.Move)
	}
	if f.join != nil && !m.isInUse(file) && m.record.Key == "" {
		m.record.Key = newKey()
	}
	m.o.Wake()
}

// checkFile finds the errors that show only when the file is compared with the bundle in use.
func (m *Machine) checkFile(file bundle.Bundle, atStart bool) error {
	kept := m.record.Kept
	hasCertificate := m.file.join != nil || kept != nil && kept.Bundle.Certificate != ""
	switch {
	case file.Certificate == "" && hasCertificate && m.o.Broker.Username == "":
		return errors.New("the bundle has no certificate, and may be cut short: copy the whole file again")
	case kept == nil || m.isInUse(file):
	case !atStart && kept.Bundle.Certificate != "" && (nameOf(file) != nameOf(kept.Bundle) || m.fleetOf(file) != m.fleetOf(kept.Bundle)):
		// A file that was meant for another device would evict that device from the broker.
		return fmt.Errorf("the bundle is not for %s of the fleet %s: restart the agent if it should become another device", nameOf(kept.Bundle), m.fleetOf(kept.Bundle))
	}
	return nil
}

// isInUse reports whether a file has nothing new. A join file has nothing new for a device with a certificate from the same CA.
func (m *Machine) isInUse(file bundle.Bundle) bool {
	kept := m.record.Kept
	if kept != nil && file.Role == bundle.Join {
		return kept.Bundle.CA == file.CA && kept.Bundle.Certificate != ""
	}
	return kept != nil && kept.File == digestOf(file)
}

func (m *Machine) credentialsOf(file bundle.Bundle) credentials {
	c := credentials{Bundle: file, File: digestOf(file)}
	if cert := file.Leaf(); cert != nil {
		// The revision is the time at which the bundle was written, so its URL already reflects every earlier move order.
		labels, _ := enrolment.LabelsOf(cert)
		c.Move = labels.Revision
	}
	if kept := m.record.Kept; kept != nil && kept.Bundle.CA == file.CA {
		c.Move = max(c.Move, kept.Move)
	}
	return c
}

func (m *Machine) tickFile() time.Duration {
	f := &m.file
	switch {
	case f.candidate == nil:
	case m.until(f.next) > 0:
		return m.until(f.next)
	case f.candidate.Role == bundle.Join:
		m.join(&f.attempts)
	default:
		c := m.credentialsOf(*f.candidate)
		elsewhere := m.address(c, false) != m.address(*m.record.Kept, false)
		m.try(trial{credentials: c, what: "the new bundle", attempts: &f.attempts, needsAck: elsewhere && !m.o.BrokerDelivery})
	}
	return never
}
