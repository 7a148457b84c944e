package issuer

import (
	"crypto/x509"
	"strings"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
)

// reportedCertificate returns the certificate in a device's state, unchecked, or nil.
func (i *Issuer) reportedCertificate(name string) *x509.Certificate {
	d, _ := i.o.Devices.Device(name)
	if d.State == nil {
		return nil
	}
	cert, _ := x509.ParseCertificate(d.State.Certificate)
	return cert
}

// reportedGrants returns the grants in the certificates that the named devices report, if the fleet signed them for those names.
func (i *Issuer) reportedGrants(names []string) (grants []issuerapi.Grant) {
	for _, name := range names {
		if cert := i.reportedCertificate(name); cert != nil && cert.Subject.CommonName == name {
			if g := i.signer.Load().grantIn(cert.Raw, enrolment.KeyID(cert.RawSubjectPublicKeyInfo)); g != nil {
				grants = append(grants, *g)
			}
		}
	}
	return grants
}

// findLost adds to i.lost the devices that have joined under automatic names and are missing from the state. It checks each device once.
func (i *Issuer) findLost(s *state) {
	for d := range i.o.Devices.Devices() {
		if i.checked[d.Name] || d.State == nil || d.State.Certificate == nil {
			continue
		}
		i.checked[d.Name] = true
		cert, err := x509.ParseCertificate(d.State.Certificate)
		if err != nil {
			continue
		}
		key := enrolment.KeyID(cert.RawSubjectPublicKeyInfo)
		if _, known := s.Grants[key]; known || cert.Subject.CommonName != d.Name || !strings.HasSuffix(d.Name, enrolment.NameSuffix(key)) {
			continue
		}
		if g := i.signer.Load().grantIn(cert.Raw, key); g != nil {
			i.lost = append(i.lost, *g)
		}
	}
}

// recount puts lost grants back, and raises each auto-approving token's uses to the number of its grants.
// A token's grants are recognised by having its revision.
func (s *state) recount(lost []issuerapi.Grant, tokens []token) {
	for _, g := range lost {
		if _, known := s.Grants[g.Key]; !known {
			s.Grants[g.Key], s.dirty = g, true
		}
	}
	made := map[int64]int{}
	for _, g := range s.Grants {
		made[g.Revision]++
	}
	for _, t := range tokens {
		if t.AutoApprove && made[t.revision] > s.Used[t.id] {
			s.Used[t.id], s.dirty = made[t.revision], true
		}
	}
}
