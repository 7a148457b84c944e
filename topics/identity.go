package topics

import (
	"fmt"
	"net"
	"net/url"
	"strconv"
)

// MaxIdentityBytes bounds an [IdentityRequest].
const MaxIdentityBytes = 32 << 10

// IdentityRequestTopic returns the topic on which a client asks for a certificate. The login is
// the name in the certificate that it connected with, which need not be a device's name.
func IdentityRequestTopic(fleet, login string) string { return root + fleet + "/identity/" + login }

// IdentityAnswerTopic returns the topic on which that client is answered. [ToDevice] matches it.
func IdentityAnswerTopic(fleet, login string) string {
	return root + fleet + "/control/" + login + "/identity"
}

// IdentityRequest asks for a certificate: to join, to renew, or to return after the last one has expired.
type IdentityRequest struct {
	// CSR is a PKCS #10 request as DER. It proves that the sender has the private key. Only its public key is used.
	CSR []byte `json:"csr"`
	// Certificate is the newest that the device has, as DER, expired or not.
	Certificate []byte `json:"certificate,omitempty"`
	// Token is the join file's certificate that the sender logged in with, as DER.
	Token []byte `json:"token,omitempty"`
	// TokenSignature is an ECDSA signature of the SHA-256 of CSR, made with the join file's key.
	TokenSignature []byte `json:"tokenSignature,omitempty"`

	// These help a person to identify the machine that asks. They prove nothing.
	Hostname     string   `json:"hostname,omitempty"`
	SerialNumber string   `json:"serialNumber,omitempty"`
	Board        string   `json:"board,omitempty"`
	Addresses    []string `json:"addresses,omitempty"`
}

// IdentityAnswer answers an [IdentityRequest], or invites the device to send one.
type IdentityAnswer struct {
	// Key is the id of the requester's key. It says whom the answer is for, since joining devices share a login, and so a topic.
	Key    string         `json:"key"`
	Result IdentityResult `json:"result"`
	// Message explains the result to a person.
	Message string `json:"message,omitempty"`
	// RetrySeconds is about how long to wait before asking again. No refusal is final.
	RetrySeconds int `json:"retrySeconds,omitempty"`
	// Certificate is DER. Its common name is the device's name.
	Certificate []byte `json:"certificate,omitempty"`
	// ReturnCertificate is what the device logs in with, to ask for a new certificate, once Certificate has expired.
	ReturnCertificate []byte `json:"returnCertificate,omitempty"`
	// Port is the broker's port that accepts both certificates.
	Port int `json:"port,omitempty"`
}

// IdentityResult says what became of an [IdentityRequest].
type IdentityResult string

// The results of an [IdentityAnswer].
const (
	IdentityIssued  IdentityResult = "Issued"
	IdentityWaiting IdentityResult = "Waiting" // for the operator's approval
	IdentityRefused IdentityResult = "Refused"
	IdentityOffered IdentityResult = "Offered" // unsolicited: if the device asked, it would get a new name or labels
)

// MoveTopic returns the topic on which the bridge passes a [Move] to a device. [ToDevice] matches it.
func MoveTopic(fleet, device string) string { return root + fleet + "/control/" + device + "/move" }

// Marker returns the topic by which a fleet's bridge finds out whether two addresses lead to one broker.
func Marker(fleet string) string { return root + fleet + "/bridge/marker" }

// Move is the operator's order to use another broker.
type Move struct {
	// Sequence grows with each order, and a device accepts only a higher one than it has. It is the time of signing, in milliseconds.
	Sequence int64 `json:"sequence" yaml:"sequence"`
	// Broker is the new URL, and DevicePort its port for the certificates that the bridge signs.
	Broker     string `json:"broker" yaml:"broker"`
	DevicePort int    `json:"devicePort" yaml:"devicePort"`
	// Signature is the root key's ECDSA signature of the SHA-256 of [Move.Signed], in base64.
	Signature string `json:"signature" yaml:"signature"`
}

// Signed returns the text that is signed. No certificate or revocation list can have its prefix.
func (m Move) Signed(fleet string) []byte {
	return fmt.Appendf(nil, "outvane move\n%s\n%d\n%d\n%s", fleet, m.Sequence, m.DevicePort, m.Broker)
}

// Addresses returns the new broker's URL at each of its ports.
func (m Move) Addresses() []string {
	u, err := url.Parse(m.Broker)
	if err != nil {
		return nil
	}
	u.Host = net.JoinHostPort(u.Hostname(), strconv.Itoa(m.DevicePort))
	return []string{m.Broker, u.String()}
}

// BrokerState says which broker a device has settled on. It never shows an address that the device is only trying.
type BrokerState struct {
	URL string `json:"url"`
	// Move is the Sequence of the newest order that the device has, or that its bundle makes unnecessary.
	Move int64 `json:"move,omitempty"`
	// NotMoved explains to a person why the device has not followed that order. It is absent after the move.
	NotMoved string `json:"notMoved,omitempty"`
}
