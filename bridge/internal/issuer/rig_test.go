package issuer

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"iter"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shelf is one stored state, and view a bridge's access to it.
type shelf struct {
	data   []byte
	writes int
	broken error
	max    int
}

type view struct {
	*shelf
	seen int
}

func (v *view) String() string { return "the shelf" }

func (v *view) MaxBytes() int { return cmp.Or(v.max, 1<<20) }

func (v *view) Load(context.Context) ([]byte, bool, error) {
	v.seen = v.writes
	return v.data, v.data != nil, v.broken
}

func (v *view) Save(_ context.Context, data []byte) error {
	if v.seen != v.writes {
		return ErrConflict
	}
	v.data, v.writes, v.seen = data, v.writes+1, v.writes+1
	return v.broken
}

type devices map[string]fleet.Device

func (d devices) Device(name string) (fleet.Device, bool) { got, ok := d[name]; return got, ok }
func (d devices) Devices() iter.Seq[fleet.Device]         { return maps.Values(d) }

// rig calls an issuer's steps in turn, with no goroutine.
type rig struct {
	*Issuer
	t       *testing.T
	folder  *pki.Authority
	shelf   *shelf
	devices devices
	sent    []mqtt.Message
}

func newRig(t *testing.T) *rig {
	dir := filepath.Join(t.TempDir(), "pki")
	must(pki.Init(dir, pki.InitOptions{Hosts: []string{"localhost"}}))
	r := &rig{t: t, folder: must(pki.Open(dir, "")), shelf: &shelf{}, devices: devices{}}
	r.folder.Close()
	return r.another()
}

// another returns a second bridge on the same store.
func (r rig) another() *rig {
	r.Issuer = New(Options{
		Fleet: "default", Broker: mqtt.Broker{Bundle: r.folder.PathOf("bridge_default")}, Devices: r.devices, Store: &view{shelf: r.shelf}, Metrics: NewMetrics(nil),
	})
	r.readBundle()
	r.Connected(&r)
	return &r
}

func (r *rig) Publish(m mqtt.Message) bool { r.sent = append(r.sent, m); return true }

func pairOf(b bundle.Bundle) tls.Certificate {
	return must(tls.X509KeyPair([]byte(b.Certificate), []byte(b.Key)))
}

func (r *rig) token(terms enrolment.Token) tls.Certificate {
	var file bytes.Buffer
	must(r.folder.CreateToken(terms, time.Hour, &file))
	return pairOf(must(bundle.Parse(file.Bytes())))
}

func requestBy(key crypto.PrivateKey) topics.IdentityRequest {
	return topics.IdentityRequest{CSR: must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)), Hostname: "Pi_5.local"}
}

func newBox(token tls.Certificate) topics.IdentityRequest {
	q := requestBy(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	digest := sha256.Sum256(q.CSR)
	q.Token, q.TokenSignature = token.Leaf.Raw, must(token.PrivateKey.(crypto.Signer).Sign(rand.Reader, digest[:], crypto.SHA256))
	return q
}

func (r *rig) enrolled(name string, validFor time.Duration) topics.IdentityRequest {
	issued := must(r.folder.Enroll(bundle.Device, []pki.Request{{Name: name, Labels: map[string]string{"site": "lyon"}}}, validFor))
	pair := pairOf(must(bundle.Read(issued.Paths[0])))
	q := requestBy(pair.PrivateKey)
	q.Certificate = pair.Leaf.Raw
	return q
}

const joinLogin = "join_default_0"

// expect returns the certificate, if one is issued. Want is the result, or a part of the message.
func (r *rig) expect(login string, q topics.IdentityRequest, want string) *x509.Certificate {
	r.t.Helper()
	m := mqtt.Message{Topic: topics.IdentityRequestTopic("default", login), Payload: must(json.Marshal(q))}
	if login == joinLogin {
		_ = r.join(r.t.Context(), []mqtt.Message{m}) // the answer says it too
	} else {
		r.renew(m)
	}
	var answer topics.IdentityAnswer
	last := r.sent[len(r.sent)-1]
	must(0, json.Unmarshal(last.Payload, &answer))
	if last.Topic != topics.IdentityAnswerTopic("default", login) || !strings.Contains(string(answer.Result)+answer.Message, want) {
		r.t.Fatalf("%s: %s %q, want %q", last.Topic, answer.Result, answer.Message, want)
	}
	cert, _ := x509.ParseCertificate(answer.Certificate)
	return cert
}

func (r *rig) order(q issuerapi.Request) (reply issuerapi.Reply) {
	r.handleToolRequest(r.t.Context(), mqtt.Message{Payload: must(json.Marshal(q))})
	must(0, json.Unmarshal(r.sent[len(r.sent)-1].Payload, &reply))
	return reply
}
