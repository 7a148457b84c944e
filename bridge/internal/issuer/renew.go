package issuer

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/topics"
)

// request is a request for a certificate. Its CSR proves that the sender holds the key.
type request struct {
	topics.IdentityRequest
	login, key string
	publicKey  crypto.PublicKey
	// presentedGrant is the grant in the certificate that the request includes, or nil.
	presentedGrant *issuerapi.Grant
}

// parse returns the request as far as it was read, even with an error.
func (i *Issuer) parse(m mqtt.Message) (request, error) {
	r := request{login: i.loginOf(m)}
	if json.Unmarshal(m.Payload, &r.IdentityRequest) != nil {
		return r, errors.New("the request is not the JSON that it should be")
	}
	csr, err := enrolment.ParseRequest(r.CSR)
	if err != nil {
		return r, fmt.Errorf("the certificate request %w", err)
	}
	r.key, r.publicKey = enrolment.KeyID(csr.RawSubjectPublicKeyInfo), csr.PublicKey
	r.presentedGrant = i.signer.Load().grantIn(r.Certificate, r.key)
	return r, nil
}

var errRetired = errors.New("this device has been retired or replaced")

// renew answers a device under its own login or its return login. It works even if the state is not loaded.
func (i *Issuer) renew(m mqtt.Message) {
	r, err := i.parse(m)
	if err == nil && (r.presentedGrant == nil || r.presentedGrant.Name != strings.TrimPrefix(r.login, enrolment.ReturnPrefix)) {
		err = errors.New("the request shows no certificate that the fleet has signed for this name and key")
	}
	var g *issuerapi.Grant
	if err == nil {
		g, err = i.state.Load().newestGrant(r)
	}
	i.answer(r, g, err)
}

// refusedRetry is when a refused device asks again: soon enough to notice a fix, and seldom enough for a metered link.
const refusedRetry = 10 * time.Minute

// answer issues the grant, or else passes on the refusal.
func (i *Issuer) answer(r request, g *issuerapi.Grant, refusal error) {
	var answer topics.IdentityAnswer
	if refusal == nil {
		answer, refusal = i.signer.Load().issue(*g, r.publicKey)
	}
	if refusal != nil {
		answer = topics.IdentityAnswer{Result: topics.IdentityRefused, Message: refusal.Error(), RetrySeconds: int(refusedRetry.Seconds())}
		i.o.Log.Debug().Str("login", r.login).Err(refusal).Msg("refused a certificate")
		i.o.Metrics.count(refused)
	} else {
		i.o.Log.Debug().Str("login", r.login).Str("device", g.Name).Msg("signed a certificate")
		i.o.Metrics.count(issued)
	}
	i.send(r.login, r.key, answer)
}

func (i *Issuer) send(login, key string, answer topics.IdentityAnswer) {
	answer.Key = key
	payload, _ := json.Marshal(answer) // it holds nothing that could fail
	i.publish(topics.IdentityAnswerTopic(i.o.Fleet, login), payload)
}

// offer tracks the telling of a device that one revision of its grant is ready.
type offer struct {
	revision int64
	next     time.Time
	pause    time.Duration
	taken    bool
}

// offerChangedGrants tells each device whose grant has changed to ask for a new certificate, with backoff, until the device uses it.
func (i *Issuer) offerChangedGrants() {
	s := i.state.Load()
	if s == nil {
		return
	}
	for key, formerName := range s.Changed {
		g, o := s.Grants[key], i.offers[key]
		if o == nil || o.revision != g.Revision {
			o = &offer{revision: g.Revision, pause: 5 * time.Second}
			i.offers[key] = o
		}
		if o.taken || time.Now().Before(o.next) {
			continue
		}
		o.taken = s.revokes(g.Serial) || i.deviceUsesGrant(g)
		if d, _ := i.o.Devices.Device(formerName); !o.taken && d.Liveness == fleet.Online {
			i.send(formerName, key, topics.IdentityAnswer{Result: topics.IdentityOffered})
			o.next, o.pause = time.Now().Add(o.pause), min(2*o.pause, time.Hour)
		}
	}
}

// deviceUsesGrant reports whether a device says that it connects with a certificate of this grant.
func (i *Issuer) deviceUsesGrant(g issuerapi.Grant) bool {
	cert := i.reportedCertificate(g.Name)
	if cert == nil {
		return false
	}
	labels, _ := enrolment.LabelsOf(cert)
	return labels.Revision >= g.Revision
}
