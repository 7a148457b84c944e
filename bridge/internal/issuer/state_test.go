package issuer

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/identity/issuerapi"
)

func TestADamagedFileIsNotTakenForAnEmptyOne(t *testing.T) {
	r, dir := newRig(t), filepath.Join(t.TempDir(), "fleet")
	token := r.token(enrolment.Token{Uses: 1, AutoApprove: true})
	restart := func() { r = r.another(); r.o.Store = InFolder(dir) }
	restart()
	r.expect(joinLogin, newBox(token), "Issued")
	restart()
	r.expect(joinLogin, newBox(token), "no use left")
	must(0, os.Truncate(filepath.Join(dir, stateName), 0))
	restart()
	r.expect(joinLogin, newBox(token), "cannot record")
}

func TestAFullStoreRefusesOnlyNewDevices(t *testing.T) {
	r := newRig(t)
	auto, manual := r.token(enrolment.Token{Uses: 9, AutoApprove: true}), r.token(enrolment.Token{Uses: 9})
	staying, leaving := newBox(auto), newBox(auto)
	r.expect(joinLogin, staying, "Issued")
	cert := r.expect(joinLogin, leaving, "Issued")
	r.shelf.max = len(r.shelf.data)
	r = r.another()

	r.expect(joinLogin, newBox(auto), "is full")
	r.expect(joinLogin, newBox(manual), "Waiting")
	box := r.Waiting()[0]
	if reply := r.order(issuerapi.Request{Approve: []issuerapi.Grant{{Key: box.Key, Name: box.Name, Revision: 1}}}); !strings.Contains(reply.Error, "is full") {
		t.Errorf("an approval gave %q", reply.Error)
	}
	r.expect(joinLogin, staying, "Issued")

	r.order(issuerapi.Request{Known: issuerapi.Known{Revoked: [][]byte{cert.SerialNumber.Bytes()}}})
	if !slices.ContainsFunc(r.status(false), func(part issuerapi.Reply) bool { return len(part.Joined) == 1 }) {
		t.Errorf("after one is retired, the status is %+v", r.status(false))
	}
	leaving.Hostname = "renamed"
	r.another().expect(joinLogin, leaving, "retired")
}

func TestFifteenThousandDevicesFitInAConfigMapAndRetiringTakesNoRoom(t *testing.T) {
	s, known := (&state{}).clone(), issuerapi.Known{}
	for n := range 15_000 {
		key, serial := enrolment.KeyID([]byte(rand.Text())), make([]byte, 15)
		rand.Read(serial)
		s.Grants[key] = issuerapi.Grant{
			Key: key, Name: enrolment.NameFor("raspberrypi", key), Serial: serial, Revision: 1_800_000_000_000 + int64(n)*7919, Seconds: 94608000,
			Labels: map[string]string{"site": fmt.Sprint("shop-", n/10), "tier": "1"},
		}
		known.Revoked = append(known.Revoked, serial)
	}
	r, joined := newRig(t), len(must(s.encode()))
	r.noteSize(joined)
	s.mergeKnown(known)
	retired := len(must(s.encode()))
	if t.Log(joined, retired); r.noRoom != nil || retired > joined {
		t.Errorf("they take %d bytes, and %d once retired", joined, retired)
	}
}
