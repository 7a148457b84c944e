package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"slices"
)

// reasonSuperseded is RFC 5280's code. It tells a restored folder that a name was not retired with its key.
const reasonSuperseded = 4

// signCRLs returns the ledger's revocations once for each authority, since OpenSSL refuses all that
// one without a list has signed. The lists are alike, since a renewal keeps its serial number.
func (a *Authority) signCRLs(authorities []*keyPair) (text []byte, err error) {
	// Outside the list's dates mosquitto refuses everybody, so they are the root's own.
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
