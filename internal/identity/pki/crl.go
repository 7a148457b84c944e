package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"slices"
)

// reasonSuperseded is RFC 5280's reason code. It tells a restored folder that only the key was revoked, and the name is still in use.
const reasonSuperseded = 4

// signCRLs returns a CRL for each authority, since OpenSSL refuses every certificate of an authority
// that has no CRL. The CRLs list the same serial numbers, since a renewal keeps its serial number.
func (a *Authority) signCRLs(authorities []*keyPair) (text []byte, err error) {
	// mosquitto refuses every client outside the CRL's dates, so the CRL gets the root certificate's dates.
	list := &x509.RevocationList{Number: big.NewInt(int64(len(a.ledger.Revoked) + 1)), ThisUpdate: a.cert.NotBefore, NextUpdate: a.cert.NotAfter}
	for _, r := range a.ledger.Revoked {
		entry := x509.RevocationListEntry{SerialNumber: r.Serial.number(), RevocationTime: r.Time}
		if r.Replaced {
			entry.ReasonCode = reasonSuperseded
		}
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
	}
	for _, authority := range authorities {
		der, err := x509.CreateRevocationList(rand.Reader, list, authority.cert, authority.key)
		if err != nil {
			return nil, err
		}
		text = append(text, encodePEM("X509 CRL", der)...)
	}
	return text, nil
}

func (a *Authority) crlsAreCurrent(path string, authorities []*keyPair) bool {
	text, _ := os.ReadFile(path)
	for _, authority := range authorities {
		var block *pem.Block
		if block, text = pem.Decode(text); block == nil {
			return false
		}
		crl, err := x509.ParseRevocationList(block.Bytes)
		if err != nil || crl.CheckSignatureFrom(authority.cert) != nil || !slices.EqualFunc(crl.RevokedCertificateEntries, a.ledger.Revoked,
			func(entry x509.RevocationListEntry, r revocation) bool {
				return entry.SerialNumber.Cmp(r.Serial.number()) == 0
			}) {
			return false
		}
	}
	return true
}
