package identity

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

// request is a certificate request that waits for its answer.
type request struct {
	// base is the credentials that the new certificate is added to.
	base      credentials
	publicKey []byte
}

func newKey() string {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the system's source never fails
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return encodePEM("PRIVATE KEY", der)
}

func (m *Machine) keyOf(b bundle.Bundle) (crypto.Signer, error) {
	var key crypto.PrivateKey
	if block, _ := pem.Decode([]byte(b.Key)); b.Certificate == "" && block != nil {
		key, _ = x509.ParsePKCS8PrivateKey(block.Bytes)
	} else if e, err := m.o.Broker.With(b).Resolve(); err != nil {
		return nil, err
	} else if e.Certificate() != nil {
		key = e.TLS.Certificates[0].PrivateKey
	}
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errors.New("the device's key is damaged")
}

// sendRequest asks on the connection in use for a certificate for the key of base.
func (m *Machine) sendRequest(base credentials) error {
	key, err := m.keyOf(base.Bundle)
	if err != nil {
		return err
	}
	var r topics.IdentityRequest
	if r.CSR, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key); err != nil {
		return err
	}
	if cert := base.Bundle.Leaf(); cert != nil {
		r.Certificate = cert.Raw
	}
	login := m.conn.login
	if file := *login.Broker.InMemory; file.Role == bundle.Join {
		if err := m.addToken(&r, file); err != nil {
			return err
		}
	}
	publicKey, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return err
	}
	payload, _ := json.Marshal(r) // it holds only text and bytes
	m.conn.request = &request{base, publicKey}
	m.conn.out.Publish(mqtt.Message{Topic: topics.IdentityRequestTopic(login.Fleet, login.Name), Payload: payload})
	return nil
}

func (m *Machine) addToken(r *topics.IdentityRequest, file bundle.Bundle) error {
	key, err := m.keyOf(file)
	if err != nil {
		return err
	}
	inventory, sum := m.o.Inventory(), sha256.Sum256(r.CSR)
	r.Hostname, r.SerialNumber, r.Board = m.o.Name, inventory.SerialNumber, inventory.Board
	r.Addresses = inventory.Addresses[:min(len(inventory.Addresses), 8)]
	r.Token = file.Leaf().Raw
	r.TokenSignature, err = key.Sign(rand.Reader, sum[:], crypto.SHA256)
	return err
}

func (m *Machine) receiveAnswer(answer topics.IdentityAnswer) {
	r := m.conn.request
	if answer.Result == topics.IdentityOffered {
		m.noteOffer()
		return
	} else if r == nil || answer.Key != enrolment.KeyID(r.publicKey) {
		return
	}
	m.conn.request = nil
	c, err := r.credentialsFrom(answer)
	retry := time.Duration(min(max(0, answer.RetrySeconds), int(never.Seconds()))) * time.Second
	switch {
	case m.requesting == nil:
		m.renewalAnswered(c, err, retry)
	case err != nil:
		m.failRequesting(err, retry)
	default:
		m.requestingAnswered(c)
	}
}

// credentialsFrom cannot check who has signed the certificate. The broker does, in the trial.
func (r *request) credentialsFrom(answer topics.IdentityAnswer) (credentials, error) {
	switch answer.Result {
	case topics.IdentityIssued:
	case topics.IdentityWaiting:
		return credentials{}, fmt.Errorf("it waits for the operator: %s", answer.Message)
	default:
		return credentials{}, fmt.Errorf("the bridge refuses: %s", answer.Message)
	}
	for _, der := range [][]byte{answer.Certificate, answer.ReturnCertificate} {
		if cert, err := x509.ParseCertificate(der); err != nil || !bytes.Equal(cert.RawSubjectPublicKeyInfo, r.publicKey) {
			return credentials{}, errors.New("the bridge's answer holds no certificate for this device's key")
		}
	}
	c := r.base
	c.Bundle.Certificate, c.ReturnCertificate = encodePEM("CERTIFICATE", answer.Certificate), encodePEM("CERTIFICATE", answer.ReturnCertificate)
	c.Bundle.Name, c.FromBridge = nameOf(c.Bundle), true
	// A port that is known to work stays: it may be forwarded to another port, and during a move the bridge names the new broker's port.
	if !r.base.FromBridge && answer.Port > 0 && answer.Port < 1<<16 {
		c.DevicePort = answer.Port
	}
	return c, input.CheckName(c.Bundle.Name)
}
