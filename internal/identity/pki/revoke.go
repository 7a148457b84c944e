package pki

import (
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/input"
)

// Revoke revokes every certificate that the names have had, denies them every
// topic, and deletes their bundles. A name that is retired already is no error.
func (a *Authority) Revoke(names []string) error {
	if err := a.mergeRevocations(); err != nil {
		return err
	}
	for _, name := range names {
		// A device may have joined that is not in the ledger, and that the bridge has lost. Its serial number follows from its name.
		if _, joins := enrolment.SerialFor(a.Fleet, name); joins && input.CheckName(name) == nil && a.ledger.Identities[name] == nil {
			a.ledger.Identities[name] = &Identity{Role: bundle.Device}
		}
		if id := a.ledger.Identities[name]; id == nil {
			return fmt.Errorf("%.80q was never enrolled in the fleet %s: see outvane list", name, a.Fleet)
		} else if id.Role == roleBroker {
			return fmt.Errorf("%s is the broker, and no client checks whether that is revoked: if its key is stolen, start a new folder", name)
		}
	}
	for _, name := range names {
		a.retire(name)
	}
	if err := a.saveLedger(); err != nil {
		return err
	}
	_, err := a.syncBroker()
	for _, name := range names {
		err = errors.Join(err, a.removeBundle(name))
	}
	return err
}

func (a *Authority) retire(name string) {
	id := a.ledger.Identities[name]
	a.revoke(name, a.serialsOf(name), false)
	*id = Identity{Role: id.Role, Expires: id.Expires, Revision: id.Revision, Retired: true}
}

// revokeKey revokes a device's certificates and forgets its key. The name and the labels stay.
func (a *Authority) revokeKey(name string) error {
	id := a.ledger.Identities[name]
	a.revoke(name, a.serialsOf(name), true)
	id.Serials, id.PublicKey, id.KeyFile, id.JoinedKey, id.Expires, id.AlwaysSigned = nil, nil, "", "", time.Time{}, true
	return a.removeBundle(name)
}

// serialsOf returns a name's serial numbers, including the one that the bridge derives from an automatic name.
func (a *Authority) serialsOf(name string) []serial {
	numbers := slices.Clone(a.ledger.Identities[name].Serials)
	if number, joins := enrolment.SerialFor(a.Fleet, name); joins {
		numbers = append(numbers, number)
	}
	return numbers
}

func (a *Authority) revoke(name string, numbers []serial, replaced bool) {
	for _, number := range numbers {
		if !slices.ContainsFunc(a.ledger.Revoked, func(r revocation) bool { return r.Name == name && r.Serial.equal(number) }) {
			a.ledger.Revoked = append(a.ledger.Revoked, revocation{name, number, a.now.UTC().Truncate(time.Second), replaced})
		}
	}
}

// removeBundle removes the file that holds a name's key, so that the key is never signed again.
func (a *Authority) removeBundle(name string) error {
	paths := []string{a.PathOf(name)}
	if roleOf(name) == roleSigner {
		paths, a.signer = append(paths, a.path(signerKeyFile)), nil
	}
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// RevokedTestBundle returns a bundle with the serial number that was revoked last, and
// false if nothing is revoked. A broker that refuses the bundle has the newest CRL.
func (a *Authority) RevokedTestBundle() (bundle.Bundle, bool, error) {
	if len(a.ledger.Revoked) == 0 {
		return bundle.Bundle{}, false, nil
	}
	b, err := a.signTemporaryBundle("revoked_"+a.Fleet, a.ledger.Revoked[len(a.ledger.Revoked)-1].Serial.number(), &keyPair{a.cert, a.key})
	return b, true, err
}

// TemporaryBundle returns a valid bundle under any name. Logging in with it evicts that name's holder.
func (a *Authority) TemporaryBundle(name string) (bundle.Bundle, error) {
	return a.signTemporaryBundle(name, nil, &keyPair{a.cert, a.key})
}

// signTemporaryBundle makes a bundle that is in no ledger, and so must never leave this process.
func (a *Authority) signTemporaryBundle(name string, number *big.Int, by *keyPair) (bundle.Bundle, error) {
	key, private, err := newKey()
	if err != nil {
		return bundle.Bundle{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, a.clientTemplate(name, number, 48*time.Hour), by.cert, key.Public(), by.key)
	return bundle.Bundle{
		Format: bundle.Format, Broker: a.ledger.url(), Fleet: a.Fleet, Name: name,
		CA: string(a.caPEM()), Certificate: string(encodePEM("CERTIFICATE", der)), Key: string(private),
	}, err
}
