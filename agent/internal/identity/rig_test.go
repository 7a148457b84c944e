package identity

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"math/big"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// memDisk loses at a power cut what a real disk may.
type memDisk struct {
	names, syncedNames map[string]*memFile
	// writes counts every call that changes something, and the one numbered crashAt panics instead.
	writes, crashAt int
	err             error
}

type memFile struct {
	content []byte
	synced  bool
}

var errCrash = errors.New("crash")

func (d *memDisk) write(change func()) error {
	if d.writes++; d.writes == d.crashAt {
		panic(errCrash)
	} else if d.err == nil {
		change()
	}
	return d.err
}

func (d *memDisk) ReadFile(name string) ([]byte, error) {
	if file := d.names[name]; file != nil {
		return file.content, nil
	}
	return nil, fs.ErrNotExist
}

func (d *memDisk) WriteFile(name string, content []byte) error {
	return d.write(func() { d.names[name] = &memFile{content: content} })
}

func (d *memDisk) Sync(name string) error {
	return d.write(func() {
		if name == "." {
			d.syncedNames = maps.Clone(d.names)
		} else {
			d.names[name].synced = true
		}
	})
}

func (d *memDisk) Rename(from, to string) error {
	return d.write(func() {
		d.names[to] = d.names[from]
		delete(d.names, from)
	})
}

func (d *memDisk) cutPower(r *mathrand.Rand) {
	if r.IntN(2) == 0 {
		d.names = maps.Clone(d.syncedNames)
	}
	for _, file := range d.names {
		if !file.synced {
			file.content = file.content[:r.IntN(len(file.content))]
		}
	}
}

type authority struct {
	cert *x509.Certificate
	key  crypto.Signer
}

func makeKey() (crypto.Signer, string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	return key, encodePEM("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

func newAuthority(name string) authority {
	key, _ := makeKey()
	template := &x509.Certificate{Subject: pkix.Name{Organization: []string{"Outvane"}, CommonName: name}, IsCA: true, BasicConstraintsValid: true}
	return authority{must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)))), key}
}

func (a authority) sign(name string, key crypto.PublicKey, end time.Time, uris ...*url.URL) []byte {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotBefore: time.Unix(0, 0), NotAfter: end, URIs: uris}
	return must(x509.CreateCertificate(rand.Reader, template, a.cert, key, a.key))
}

func (a authority) order(host string, at time.Time) topics.Move {
	order := topics.Move{Sequence: at.UnixMilli(), Broker: "mqtts://" + host + ":8883", DevicePort: 8893}
	sum := sha256.Sum256(order.Signed("f"))
	order.Signature = base64.StdEncoding.EncodeToString(must(a.key.Sign(rand.Reader, sum[:], crypto.SHA256)))
	return order
}

// world is one device, with brokers and a bridge that follow the contract.
type world struct {
	t    *testing.T
	rand *mathrand.Rand
	now  time.Duration
	// step is how far the clock goes at a time, and the period of acks is ten of those.
	step time.Duration

	root, signer authority
	// hosts are the brokers that are up, each with whether the bridge is on it.
	hosts    map[string]bool
	order    *topics.Move
	life     time.Duration
	unvetted bool // joins wait for approval
	retired  bool
	// distrusted makes the brokers refuse what the signer has signed.
	distrusted bool
	rename     string
	names      map[string]string // by key
	issued     []time.Duration
	requests   int

	disk             *memDisk
	file, parsedFrom []byte
	parsed           func() (bundle.Bundle, error)
	broker           mqtt.Broker
	machine          *Machine
	login            *Login
	online           bool
	inbox            []mqtt.Message
	woken            bool
	tickAt           time.Duration
	ticks            int
	// ackedAs is the name and the host of the latest ack.
	ackedAs string
	log     strings.Builder
}

func newWorld(t *testing.T, seed uint64) *world {
	return &world{
		t: t, rand: mathrand.New(mathrand.NewPCG(seed, 0)), step: time.Second, root: newAuthority("f"), signer: newAuthority("devices"),
		hosts: map[string]bool{"old": true}, life: 90 * time.Second, names: map[string]string{},
		disk: &memDisk{names: map[string]*memFile{}, syncedNames: map[string]*memFile{}},
	}
}

func (w *world) date() time.Time { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(w.now) }

func (w *world) fileOf(b bundle.Bundle) []byte {
	b.Format, b.Fleet, b.CA = bundle.Format, "f", encodePEM("CERTIFICATE", w.root.cert.Raw)
	return must(b.Encode())
}

func (w *world) bundle(name, host string) []byte {
	key, private := makeKey()
	cert := w.root.sign(name, key.Public(), w.date().Add(w.life), enrolment.Labels{Fleet: "f", Revision: w.date().UnixMilli()}.URI())
	return w.fileOf(bundle.Bundle{Broker: "mqtts://" + host + ":8883", Role: bundle.Device, Name: name, Certificate: encodePEM("CERTIFICATE", cert), Key: private})
}

func (w *world) joinFile(host string) []byte {
	key, private := makeKey()
	b := bundle.Bundle{Broker: "mqtts://" + host + ":8893", Role: bundle.Join, Key: private, Move: w.order}
	for _, login := range enrolment.JoinLogins("f")[:2] {
		b.Certificate += encodePEM("CERTIFICATE", w.root.sign(login, key.Public(), w.date().AddDate(20, 0, 0)))
	}
	return w.fileOf(b)
}

func (w *world) tryStart() (err error) {
	w.login, w.online, w.woken, w.ackedAs = nil, false, true, ""
	w.machine, err = New(Options{
		Broker: w.broker, Name: "box", Disk: w.disk, Rand: w.rand, Log: zerolog.New(&w.log),
		ReadBundle: w.readBundle,
		Inventory:  func() topics.Inventory { return topics.Inventory{} },
		Monotonic:  func() time.Duration { return w.now },
		Wake:       func() { w.woken = true }, Changed: func() {},
	})
	return err
}

func (w *world) readBundle() (bundle.Bundle, error) {
	if w.parsed == nil || !bytes.Equal(w.parsedFrom, w.file) {
		w.parsedFrom, w.parsed = w.file, sync.OnceValues(func() (bundle.Bundle, error) { return bundle.Parse(w.file) })
	}
	return w.parsed()
}

func (w *world) start() {
	w.t.Helper()
	if err := w.tryStart(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) run(d time.Duration) {
	for end := w.now + d; w.now < end; w.now += w.step {
		w.settle()
		periodic := w.now/w.step%10 == 0
		if w.login != nil && !w.online {
			periodic = w.connect()
		}
		if w.online && periodic && !w.login.CertRequestOnly {
			w.machine.ReadBundle()
			w.heartbeat()
		}
		w.settle()
	}
}

// settle does what the agent does, and no more: it calls Tick only when that is asked for.
func (w *world) settle() {
	for spins := 0; w.woken || w.now >= w.tickAt || len(w.inbox) > 0; spins++ {
		if spins > 20 {
			w.t.Fatal("the machine spins")
		}
		for len(w.inbox) > 0 {
			m := w.inbox[0]
			w.inbox = w.inbox[1:]
			w.machine.Received(w.login, m)
		}
		if w.woken || w.now >= w.tickAt {
			w.woken = false
			w.ticks++
			login, wait := w.machine.Tick()
			if w.tickAt = w.now + wait; login != w.login {
				w.login, w.online, w.inbox = login, false, nil
			}
		}
	}
}

func (w *world) address() *url.URL { return must(url.Parse(w.login.Broker.URL)) }

func (w *world) connect() bool {
	cert := w.login.Broker.InMemory.Leaf()
	fromSigner := bytes.Equal(cert.AuthorityKeyId, w.signer.cert.SubjectKeyId)
	trusted := bytes.Equal(cert.AuthorityKeyId, w.root.cert.SubjectKeyId) || fromSigner && w.address().Port() == "8893" && !w.distrusted
	switch _, up := w.hosts[w.address().Hostname()]; {
	case !up:
		w.machine.Disconnected(w.login, errors.New("connection refused"))
	case !trusted || w.date().After(cert.NotAfter) || w.retired && !strings.HasPrefix(w.login.Name, "join_"):
		w.machine.Disconnected(w.login, &net.OpError{Op: "remote error", Err: errors.New("tls: bad certificate")})
	default:
		w.online = true
		w.machine.Connected(w.login, w)
	}
	return w.online
}

func (w *world) drop() {
	w.online = false
	w.machine.Disconnected(w.login, errors.New("EOF"))
}

func (w *world) send(topic string, payload []byte) {
	w.inbox = append(w.inbox, mqtt.Message{Topic: topic, Payload: payload})
}

func (w *world) heartbeat() {
	if !w.hosts[w.address().Hostname()] {
		return
	}
	w.ackedAs = w.login.Name + "@" + w.address().Hostname()
	w.send(topics.Topic{Fleet: "f", Device: w.login.Name, Kind: topics.KindAck}.String(), must(json.Marshal(topics.Ack{Time: w.date()})))
	if w.order != nil {
		w.send(topics.MoveTopic("f", w.login.Name), must(json.Marshal(w.order)))
	}
	if w.rename != "" && w.rename != w.login.Name {
		w.send(topics.IdentityAnswerTopic("f", w.login.Name), must(json.Marshal(topics.IdentityAnswer{Result: topics.IdentityOffered})))
	}
}

// Publish is the issuer.
func (w *world) Publish(m mqtt.Message) bool {
	w.requests++
	var r topics.IdentityRequest
	if err := json.Unmarshal(m.Payload, &r); err != nil || m.Topic != topics.IdentityRequestTopic("f", w.login.Name) {
		w.t.Fatalf("%s: %v", m.Topic, err)
	} else if !w.hosts[w.address().Hostname()] {
		return true
	}
	csr := must(x509.ParseCertificateRequest(r.CSR))
	answer := topics.IdentityAnswer{Key: enrolment.KeyID(csr.RawSubjectPublicKeyInfo), Result: topics.IdentityIssued, Port: 8893}
	name, labels := enrolment.NameFor(r.Hostname, answer.Key), enrolment.Labels{Fleet: "f", Revision: 1}
	if r.Certificate != nil {
		cert := must(x509.ParseCertificate(r.Certificate))
		name = cert.Subject.CommonName
		labels, _ = enrolment.LabelsOf(cert)
	}
	if w.rename != "" {
		name = w.rename
	}
	switch w.names[answer.Key] = name; {
	case w.retired:
		answer.Result, answer.RetrySeconds = topics.IdentityRefused, 600
	case w.unvetted:
		answer.Result, answer.Message, answer.RetrySeconds = topics.IdentityWaiting, "see outvane approve", 10
	default:
		answer.Certificate = w.signer.sign(name, csr.PublicKey, w.date().Add(w.life), labels.URI(), enrolment.IssuedURI(w.date()))
		answer.ReturnCertificate = w.signer.sign(enrolment.ReturnLogin(name), csr.PublicKey, w.date().AddDate(30, 0, 0))
		w.issued = append(w.issued, w.now)
	}
	// Whoever shares a login hears the others' answers too.
	w.send(topics.IdentityAnswerTopic("f", w.login.Name), must(json.Marshal(topics.IdentityAnswer{Key: "another", Result: topics.IdentityRefused})))
	w.send(topics.IdentityAnswerTopic("f", w.login.Name), must(json.Marshal(answer)))
	return true
}

// wantAcks runs until acks come for a name at a host.
func (w *world) wantAcks(nameAtHost string, within time.Duration) {
	w.t.Helper()
	w.ackedAs = ""
	for end := w.now + within; w.ackedAs != nameAtHost; w.run(w.step) {
		if w.now >= end {
			w.t.Fatalf("acks come for %q, want %q; %+v\n%s", w.ackedAs, nameAtHost, w.machine.Status(), &w.log)
		}
	}
}

// joinedName runs until the device has asked, and fails if it has ever shown a second key.
func (w *world) joinedName() string {
	w.t.Helper()
	w.run(5 * time.Second)
	if len(w.names) != 1 {
		w.t.Fatalf("the bridge has seen the keys %v\n%s", w.names, &w.log)
	}
	return slices.Collect(maps.Values(w.names))[0]
}

func (w *world) stored() credentials { return *must(readRecord(w.disk)).Kept }

func (w *world) wantProblem(got, want string) {
	w.t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		w.t.Errorf("the problem is %q, want %q", got, want)
	}
}
