package pki

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
)

// Token is the record of one join file.
type Token struct {
	enrolment.Token
	ID      string    `json:"-"`
	Revoked bool      `json:"-"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// Used is the most uses that the bridge has ever reported.
	Used   int    `json:"used,omitempty"`
	Serial serial `json:"serial"`
}

// CreateToken writes a join file. The folder keeps no copy of its key.
func (a *Authority) CreateToken(terms enrolment.Token, validFor time.Duration, out io.Writer) (Token, error) {
	if err := cmp.Or(a.mergeRevocations(), a.CheckSigner(), checkLabels(terms.Labels)); err != nil {
		return Token{}, err
	}
	key, private, err := newKey()
	if err != nil {
		return Token{}, err
	}
	t := &Token{Token: terms, Created: a.now.UTC().Truncate(time.Second), Serial: newSerial()}
	t.ID = enrolment.TokenID(t.Serial)
	file := bundle.Bundle{Format: bundle.Format, Broker: a.DeviceURL(), Fleet: a.Fleet, Role: bundle.Join, Move: a.ledger.Move, CA: string(a.caPEM()), Key: string(private)}
	// This time becomes the labels' revision, by which the bridge recognises a file's devices, so it must differ for each file.
	signed := a.now.Add(time.Duration(len(a.ledger.Tokens)) * time.Millisecond)
	for _, login := range enrolment.JoinLogins(a.Fleet) {
		template := a.clientTemplate(login, t.Serial.number(), validFor)
		template.URIs, t.Expires = terms.URIs(a.Fleet, signed), template.NotAfter
		der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
		if err != nil {
			return Token{}, err
		}
		file.Certificate += string(encodePEM("CERTIFICATE", der))
	}
	text, err := file.Encode()
	if err != nil {
		return Token{}, err
	}
	if a.ledger.Tokens == nil {
		a.ledger.Tokens = map[string]*Token{}
	}
	a.ledger.Tokens[t.ID] = t
	if err := a.saveLedger(); err != nil {
		return Token{}, err
	}
	_, err = out.Write(text)
	return *t, err
}

// HasTokens reports whether any device can have joined.
func (a *Authority) HasTokens() bool { return len(a.ledger.Tokens) > 0 }

// Tokens returns every token, the oldest first.
func (a *Authority) Tokens() (tokens []Token) {
	for _, id := range sorted(a.ledger.Tokens) {
		t := *a.ledger.Tokens[id]
		t.ID, t.Revoked = id, a.ledger.revokes(t.Serial)
		tokens = append(tokens, t)
	}
	slices.SortStableFunc(tokens, func(a, b Token) int { return a.Created.Compare(b.Created) })
	return tokens
}

// RevokeTokens revokes join files. The devices that have joined with them stay.
func (a *Authority) RevokeTokens(ids []string) error {
	if err := a.mergeRevocations(); err != nil {
		return err
	}
	for _, id := range ids {
		if a.ledger.Tokens[id] == nil {
			return fmt.Errorf("the fleet %s has no token %.80q: see outvane token list", a.Fleet, id)
		}
	}
	for _, id := range ids {
		if number := a.ledger.Tokens[id].Serial; !a.ledger.revokes(number) {
			a.revoke("token_"+id, []serial{number}, false)
		}
	}
	_, err := a.save()
	return err
}

// save writes the ledger and then the broker's files, and reports whether those have changed.
func (a *Authority) save() (brokerChanged bool, err error) {
	if err := a.saveLedger(); err != nil {
		return false, err
	}
	return a.syncBroker()
}
