package enrolment

import (
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// ParseRequest reads a certificate request, and checks that its maker has the key, and that the key is strong.
func ParseRequest(der []byte) (*x509.CertificateRequest, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	rsaKey, isRSA := request.PublicKey.(*rsa.PublicKey)
	ecKey, isEC := request.PublicKey.(*ecdsa.PublicKey)
	switch {
	case isRSA && rsaKey.N.BitLen() < 2048 || isEC && ecKey.Params().BitSize < 256:
		return nil, errors.New("has too weak a key: use P-256, Ed25519, or RSA of at least 2048 bits")
	case isRSA && rsaKey.N.BitLen() > 8192: // it could take seconds to check
		return nil, errors.New("has too long a key: use P-256, Ed25519, or RSA of at most 8192 bits")
	}
	if err := request.CheckSignature(); err != nil {
		return nil, fmt.Errorf("is damaged: %w", err)
	}
	return request, nil
}

// KeyID names a public key, given as a DER SubjectPublicKeyInfo.
func KeyID(publicKey []byte) string {
	sum := sha256.Sum256(publicKey)
	return hex.EncodeToString(sum[:16])
}

// ReturnPrefix starts the login with which a device asks for a certificate once its own has expired.
const ReturnPrefix = "return_"

// ReturnLogin returns a device's login with [ReturnPrefix].
func ReturnLogin(device string) string { return ReturnPrefix + device }

// JoinLogins returns the logins that a fleet's join files share. The broker allows one
// connection for each, so there are several. They are fixed, so that a new file needs no reload.
func JoinLogins(fleet string) []string {
	logins := make([]string, 16)
	for i := range logins {
		logins[i] = fmt.Sprint("join_", fleet, "_", i)
	}
	return logins
}

// keyDigits is how many digits of the key's id end a name: too many for anybody to find another key that gives the same name.
const keyDigits = 16

// NameFor returns the name of a device that joins with this hostname and [KeyID].
func NameFor(hostname, keyID string) string {
	host, _, _ := strings.Cut(strings.ToLower(hostname), ".")
	host = strings.Join(strings.FieldsFunc(host, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
	if host = strings.TrimRight(host[:min(len(host), 32)], "-"); host == "" {
		host = "device"
	}
	return host + NameSuffix(keyID)
}

// NameSuffix returns the suffix of every name that [NameFor] makes for a key.
func NameSuffix(keyID string) string { return "-" + keyID[:keyDigits] }

// SerialFor returns the serial number that a device gets if it joins under this name with automatic
// approval, and false if [NameFor] makes no such name. Since the number follows from
// the name, the operator can revoke it without the bridge.
func SerialFor(fleet, name string) ([]byte, bool) {
	sum := sha256.Sum256([]byte(fleet + "/" + name))
	digits := name[strings.LastIndex(name, "-")+1:]
	return sum[:15], len(digits) == keyDigits && digits != name && strings.Trim(digits, "0123456789abcdef") == ""
}
