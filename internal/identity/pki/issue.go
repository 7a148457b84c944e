package pki

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

// Request asks for one identity.
type Request struct {
	Name   string
	Labels map[string]string
	// CSR, if set, supplies the public key. The device keeps the private key at KeyFile.
	CSR     *CSR
	KeyFile string
}

// Issued says what was signed.
type Issued struct {
	// Names are the identities, and Paths their files.
	Names, Paths []string
	// BrokerChanged means that the broker needs its folder again, and a reload.
	BrokerChanged bool
}

// Enroll makes a bundle for each new device or viewer. If any request is refused, no bundle is made.
func (a *Authority) Enroll(role bundle.Role, requests []Request, validFor time.Duration) (Issued, error) {
	if err := a.mergeRevocations(); err != nil {
		return Issued{}, err
	}
	fresh := map[string]*Identity{}
	for _, r := range requests {
		if err := cmp.Or(input.CheckName(r.Name), checkLabels(r.Labels)); err != nil {
			return Issued{}, err
		}
		name := r.Name
		if role == bundle.Viewer {
			name = viewerPrefix + name
		}
		if fresh[name] != nil {
			return Issued{}, fmt.Errorf("%s is named twice: each needs a name of its own", r.Name)
		}
		if err := cmp.Or(a.checkFree(name), checkAbsent(a.PathOf(name))); err != nil {
			return Issued{}, err
		}
		fresh[name] = a.newIdentity(name, role)
		fresh[name].Labels = r.Labels
		if r.CSR != nil {
			fresh[name].PublicKey, fresh[name].KeyFile = r.CSR.publicKey, r.KeyFile
		}
	}
	maps.Copy(a.ledger.Identities, fresh)
	return a.reissue(sorted(fresh), validFor)
}

// newIdentity returns a new identity. If the name was retired, it is marked as readmitted and keeps its revision.
func (a *Authority) newIdentity(name string, role bundle.Role) *Identity {
	id := &Identity{Role: role, AlwaysSigned: role == bundle.Device}
	if retired := a.ledger.Identities[name]; retired != nil {
		id.Readmitted, id.Revision = true, retired.Revision
	}
	return id
}

// signedLabels tells the bridge to require signed labels, and lists the devices that are exempt, each with its labels.
func (a *Authority) signedLabels() *bundle.SignedLabels {
	except := map[string]map[string]string{}
	for _, name := range a.Names() {
		if id := a.ledger.Identities[name]; id.Role == bundle.Device && !id.AlwaysSigned {
			except[name] = id.Labels
		}
	}
	return &bundle.SignedLabels{Except: except}
}

// checkFree returns an error if any fleet uses the name, since two clients of a broker with one name evict each other.
func (a *Authority) checkFree(name string) error {
	if a.ledger.has(name) {
		return fmt.Errorf("%s is enrolled already: outvane renew gives it a new bundle, and outvane retire frees the name", name)
	}
	for fleet, other := range a.others {
		if other.has(name) {
			return fmt.Errorf("%s is enrolled in the fleet %s, and names must be unique on a broker: choose another", name, fleet)
		}
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	if len(labels) > topics.MaxItems {
		return fmt.Errorf("a device may have at most %d labels", topics.MaxItems)
	}
	for _, key := range sorted(labels) {
		if err := input.CheckLabel(key, labels[key]); err != nil {
			return err
		}
	}
	return nil
}

// Renew signs a new certificate for each name, and adds the request's labels to the device's.
// Earlier certificates stay valid, since they are in use until the new ones arrive.
func (a *Authority) Renew(requests []Request, validFor time.Duration) (Issued, error) {
	if err := a.mergeRevocations(); err != nil {
		return Issued{}, err
	}
	labels := map[string]map[string]string{}
	for _, r := range requests {
		if !a.ledger.has(r.Name) {
			return Issued{}, fmt.Errorf("%.80q is not enrolled in the fleet %s: see outvane list", r.Name, a.Fleet)
		}
		if a.ledger.Identities[r.Name].JoinedKey != "" {
			return Issued{}, fmt.Errorf("%s has joined, and has no bundle to renew", r.Name)
		}
		labels[r.Name] = merged(a.ledger.Identities[r.Name].Labels, r.Labels)
		if err := checkLabels(labels[r.Name]); err != nil {
			return Issued{}, err
		}
	}
	for name := range labels {
		if id := a.ledger.Identities[name]; id.Role == bundle.Device {
			id.Labels = labels[name]
		}
	}
	return a.reissue(sorted(labels), validFor)
}

// merged returns a new map, in which the later labels win.
func merged(labels, later map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, labels)
	maps.Copy(all, later)
	return all
}

// reissue signs certificates for names that are in the ledger, and saves everything. A zero validFor means the role's default.
func (a *Authority) reissue(names []string, validFor time.Duration) (issued Issued, err error) {
	// The bridge's bundle holds the signer's certificate, so the signer is signed first, and the bridge is reissued with it.
	signer, bridge := a.NameOf(roleSigner), a.NameOf(bundle.Bridge)
	if slices.Contains(names, signer) {
		names = append([]string{signer}, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == signer })...)
		if a.ledger.has(bridge) && !slices.Contains(names, bridge) {
			names = append(names, bridge)
		}
	}
	files := make([][]byte, len(names))
	for i, name := range names {
		switch a.ledger.Identities[name].Role {
		case roleSigner:
			files[i], err = a.signSigner(cmp.Or(validFor, serviceLifetime))
		case roleBroker:
			issued.BrokerChanged = true
			files[i], err = a.signBroker(name, cmp.Or(validFor, serviceLifetime))
		case bundle.Bridge, bundle.Operator:
			files[i], err = a.signBundle(name, cmp.Or(validFor, serviceLifetime))
		default:
			files[i], err = a.signBundle(name, cmp.Or(validFor, enrolment.DefaultLifetime))
		}
		if err != nil {
			return Issued{}, err
		}
	}
	if err := a.saveLedger(); err != nil {
		return Issued{}, err
	}
	for i, name := range names {
		if err := replace(a.PathOf(name), files[i]); err != nil {
			return issued, fmt.Errorf("%w: once that is fixed, outvane renew writes the bundles that are missing", err)
		}
		issued.Names, issued.Paths = append(issued.Names, name), append(issued.Paths, a.PathOf(name))
	}
	changed, err := a.syncBroker()
	issued.BrokerChanged = issued.BrokerChanged || changed
	return issued, err
}

func (a *Authority) signBroker(name string, validFor time.Duration) ([]byte, error) {
	key, err := loadOrCreateKey(a.brokerPath(".broker.key"))
	if err != nil {
		return nil, err
	}
	return a.issue(name, key.Public(), validFor)
}

func (a *Authority) signBundle(name string, validFor time.Duration) ([]byte, error) {
	id := a.ledger.Identities[name]
	public, private, err := a.keyOf(name)
	if err != nil {
		return nil, err
	}
	cert, err := a.issue(name, public, validFor)
	if err != nil {
		return nil, err
	}
	b := bundle.Bundle{
		Format: bundle.Format, Broker: a.ledger.url(), Fleet: a.Fleet, Role: id.Role, Name: name, Labels: id.Labels,
		CA: string(a.caPEM()), Certificate: string(cert), Key: string(private), KeyFile: id.KeyFile,
	}
	if id.Role == bundle.Bridge {
		b.SignedLabels, b.Move, b.FormerBrokers = a.signedLabels(), a.ledger.Move, a.ledger.FormerBrokers
		if b.Signer, err = a.bridgeSigner(b.Leaf()); err != nil {
			return nil, err
		}
	}
	return b.Encode()
}

// keyOf returns a name's key, from the ledger or its bundle. It makes a new key only if there is neither.
func (a *Authority) keyOf(name string) (public crypto.PublicKey, private []byte, err error) {
	if der := a.ledger.Identities[name].PublicKey; der != nil {
		public, err = x509.ParsePKIXPublicKey(der)
		return public, nil, err
	}
	var key crypto.Signer
	old, err := bundle.Read(a.PathOf(name))
	if errors.Is(err, fs.ErrNotExist) {
		key, private, err = newKey()
	} else if private = []byte(old.Key); err == nil {
		key, err = parseKey(private)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the key of %s: %w: move %s elsewhere, and it gets a new one", name, err, a.PathOf(name))
	}
	return key.Public(), private, nil
}
