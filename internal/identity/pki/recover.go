package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/outvane/outvane/configs/mosquitto"
	"github.com/outvane/outvane/internal/identity/bundle"
)

// missedRevocations is what a broker's folder revokes and the ledger does not, as after a restore from a backup.
type missedRevocations struct {
	revoked []revocation
	// retired and replaced are by name.
	retired, replaced map[string]bool
}

// findMissed reads the broker's folder here, and its copy at --broker-dir if that is on this machine.
// With an error, it still returns all that it could read.
func (a *Authority) findMissed() (m missedRevocations, err error) {
	m.retired, m.replaced = map[string]bool{}, map[string]bool{}
	known, holders, readmitted := map[string]bool{}, map[string]string{}, map[string]bool{}
	for _, r := range a.ledger.Revoked {
		known[r.Serial.number().String()], readmitted[r.Name] = true, readmitted[r.Name] || !r.Replaced
	}
	for name, id := range a.ledger.Identities {
		readmitted[name] = readmitted[name] || id.Readmitted
		for _, number := range id.Serials {
			holders[number.number().String()] = name
		}
	}
	for _, dir := range slices.Compact([]string{a.BrokerDir(), a.ledger.BrokerDir, a.formerBrokerDir}) {
		if dir == "" {
			continue
		}
		crl, denied, readErr := a.readRevocations(dir)
		err = errors.Join(err, readErr)
		for _, entry := range crl {
			if number := entry.SerialNumber.String(); !known[number] {
				known[number] = true
				replaced := entry.ReasonCode == reasonSuperseded
				m.revoked = append(m.revoked, revocation{holders[number], entry.SerialNumber.Bytes(), entry.RevocationTime, replaced})
				if name, held := holders[number]; held && replaced {
					m.replaced[name] = true
				} else if held {
					m.retired[name] = true
				}
			}
		}
		for _, name := range denied {
			// If the name was enrolled again after it was retired, an ACL that denies it is only out of date.
			if id := a.ledger.Identities[name]; id == nil || !id.Retired && !readmitted[name] {
				m.retired[name] = true
			}
		}
	}
	return m, err
}

// readRevocations returns the revoked certificates and the denied names in a broker's folder.
func (a *Authority) readRevocations(dir string) (revoked []x509.RevocationListEntry, denied []string, err error) {
	read := func(suffix string) []byte {
		path := filepath.Join(dir, a.Fleet+suffix)
		text, readErr := os.ReadFile(path)
		if readErr != nil && !errors.Is(readErr, fs.ErrNotExist) && err == nil {
			err = fmt.Errorf("cannot tell what the broker already revokes: %w: let this user read the fleet's .crl and .ca.crt there, which hold no secret", readErr)
		}
		return text
	}
	if ca, parseErr := x509.ParseCertificate(decodePEM(read(".ca.crt"))); parseErr == nil && !bytes.Equal(ca.Raw, a.cert.Raw) {
		return nil, nil, nil // the files of an authority that this one replaces
	}
	if crl, parseErr := x509.ParseRevocationList(decodePEM(read(".crl"))); parseErr == nil && crl.CheckSignatureFrom(a.cert) == nil {
		// An unreadable ACL is no error: mosquitto wants it private, and the CRL shuts out every name that the ACL denies.
		return crl.RevokedCertificateEntries, mosquitto.Denied(read(".acl")), nil
	}
	denied = mosquitto.Denied(read(".acl"))
	return nil, denied, err
}

// mergeRevocations adds to the ledger the revocations that only the broker's folder has. Every command that writes calls it first.
// If that folder cannot be read, it sets a.brokerReadErr, which stops only the writing of the broker's files.
func (a *Authority) mergeRevocations() error {
	var m missedRevocations
	if m, a.brokerReadErr = a.findMissed(); len(m.revoked)+len(m.retired) == 0 {
		return nil
	}
	// These go first, since the last revocation is used to test whether the broker has loaded the newest CRL.
	a.ledger.Revoked = append(m.revoked, a.ledger.Revoked...)
	for _, name := range sorted(m.replaced) {
		if err := a.revokeKey(name); err != nil {
			return err
		}
	}
	for _, name := range sorted(m.retired) {
		if a.ledger.Identities[name] == nil {
			a.ledger.Identities[name] = &Identity{Role: roleOf(name)}
		}
		a.retire(name)
		if err := a.removeBundle(name); err != nil {
			return err
		}
		a.Recovered = append(a.Recovered, name)
	}
	return a.saveLedger()
}

func roleOf(name string) bundle.Role {
	if role, _, hasRole := strings.Cut(name, "_"); hasRole {
		return bundle.Role(role)
	}
	return bundle.Device
}
