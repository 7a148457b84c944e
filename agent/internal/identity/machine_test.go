package identity

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
	"github.com/outvane/outvane/internal/identity/enrolment"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

const day = 24 * time.Hour

func enrolled(t *testing.T, life time.Duration) *world {
	w := newWorld(t, 1)
	w.life = life
	w.file = w.bundle("a", "old")
	w.start()
	w.wantAcks("a@old", 5*time.Second)
	return w
}

func (w *world) problems() Problems { return w.machine.Status().Problems }

func TestAJoinWaitsForApprovalWithOneKey(t *testing.T) {
	w := newWorld(t, 1)
	w.file, w.unvetted = w.joinFile("old"), true
	w.start()
	w.run(time.Minute)
	w.wantProblem(w.machine.Status().Waiting, "see outvane approve")
	w.file = w.file[:len(w.file)/2]
	w.start()
	w.run(time.Minute)
	if w.requests < 8 || w.requests > 20 || w.disk.writes != 4 {
		t.Errorf("two minutes of waiting took %d requests and %d calls to the disk", w.requests, w.disk.writes)
	}
	w.unvetted = false
	w.wantAcks(w.joinedName()+"@old", 20*time.Second)
	if r := must(readRecord(w.disk)); r.Join != nil || r.Key != "" {
		t.Error("the join file is still stored")
	}
}

func TestNoDeviceAsksWithAKeyThatItCouldLose(t *testing.T) {
	w := newWorld(t, 1)
	w.file, w.disk.err = w.joinFile("old"), syscall.EROFS
	w.start()
	if w.run(time.Minute); w.requests > 0 {
		t.Error("it has asked")
	}
	w.wantProblem(w.machine.Status().Waiting, "read-only file system")
	w.disk.err = nil
	w.run(2 * time.Minute)
	w.wantAcks(w.joinedName()+"@old", time.Minute)
}

func TestRenewalComesAtThreeQuartersAndNothingHappensBetween(t *testing.T) {
	first := map[time.Duration]bool{}
	for seed := range uint64(3) {
		w := newWorld(t, seed)
		w.step, w.life = 12*time.Hour, enrolment.DefaultLifetime
		w.file = w.bundle("a", "old")
		w.start()
		w.run(10 * day)
		writes, requests, ticks := w.disk.writes, w.requests, w.ticks
		// Its one timer is set anew each day.
		if w.run(700 * day); w.disk.writes != writes || w.requests != requests || w.ticks-ticks > 701 {
			t.Errorf("700 quiet days took %d writes, %d requests and %d ticks", w.disk.writes-writes, w.requests-requests, w.ticks-ticks)
		}
		w.run(1200 * day)
		if len(w.issued) != 3 || w.disk.writes != writes+2*4 {
			t.Fatalf("certificates came at %v, with %d calls to the disk", w.issued, w.disk.writes-writes)
		}
		for _, age := range []time.Duration{w.issued[1], w.issued[2] - w.issued[1]} {
			if share := float64(age) / float64(w.life); share < 0.7 || share > 0.801 {
				t.Errorf("it renewed at %.3f of the life", share)
			}
		}
		first[w.issued[1]] = true
	}
	if len(first) != 3 {
		t.Errorf("three devices renewed at %v", first)
	}
}

func TestTheOldCertificateStaysUntilTheNewOneHasWorked(t *testing.T) {
	w := enrolled(t, time.Hour)
	old := w.stored().Bundle.Certificate
	w.distrusted = true
	w.run(50 * time.Minute)
	w.wantAcks("a@old", 15*time.Second)
	w.wantProblem(w.problems().Renewal, "the new certificate does not work")
	if w.stored().Bundle.Certificate != old {
		t.Error("the old certificate is gone")
	}
	w.distrusted = false
	w.run(9 * time.Minute)
	w.wantProblem(w.problems().Renewal, "")
	if w.stored().Bundle.Certificate == old {
		t.Error("it has not renewed")
	}
}

func TestARenewalThatCannotBeSavedIsUsedAndToldOf(t *testing.T) {
	w := enrolled(t, 90*time.Second)
	w.disk.err = syscall.ENOSPC
	w.run(3 * time.Minute)
	w.drop()
	w.wantAcks("a@old", 2*time.Second)
	w.wantProblem(w.problems().Disk, "no space")
	w.disk.err = nil
	w.run(5 * time.Minute)
	w.wantProblem(w.problems().Disk, "")
}

func TestAnExpiredDeviceReturnsUnlessItIsRetired(t *testing.T) {
	w := enrolled(t, 90*time.Second)
	w.now += 5 * 365 * day
	w.retired = true
	w.start()
	if w.run(2 * time.Minute); w.ackedAs != "" {
		t.Error("a retired device is back")
	}
	w.retired = false
	w.wantAcks("a@old", 3*time.Minute)
}

func TestADeviceWhoseFirstRenewalFailsCanStillReturn(t *testing.T) {
	w := newWorld(t, 1)
	w.life = time.Hour
	w.file, w.distrusted = w.bundle("a", "old"), true
	w.now += 50 * time.Minute
	w.start()
	w.run(5 * time.Minute)
	if w.disk.writes != 2*4 {
		t.Errorf("the trials took %d calls to the disk", w.disk.writes)
	}
	w.now, w.distrusted = w.now+day, false
	w.start()
	w.wantAcks("a@old", time.Minute)
}

func TestTheFirstAnswerEndsTheBackoffOfARenewal(t *testing.T) {
	w := newWorld(t, 1)
	w.life = day
	w.file, w.unvetted, w.distrusted = w.bundle("a", "old"), true, true
	w.now += 20 * time.Hour
	w.start()
	w.run(5 * time.Minute)
	for w.unvetted = false; len(w.issued) == 0; {
		w.run(time.Second)
	}
	if w.run(20 * time.Second); len(w.issued) < 2 || !strings.Contains(w.log.String(), "does not work") {
		t.Errorf("certificates came at %v, and the log is:\n%s", w.issued, &w.log)
	}
}

func TestAStartFetchesTheReturnCertificateOfANewSigner(t *testing.T) {
	w := enrolled(t, day)
	w.run(5 * time.Second)
	writes := w.disk.writes
	w.start()
	if w.run(time.Minute); w.disk.writes != writes {
		t.Error("it has written with nothing new")
	}
	w.signer = newAuthority("other devices")
	w.start()
	w.run(time.Minute)
	w.now += 2 * day
	w.start()
	w.wantAcks("a@old", time.Minute)
}

func TestOnlyEvictionsSlowAJoinToOverAMinute(t *testing.T) {
	for err, slow := range map[error]bool{io.EOF: true, syscall.ENETUNREACH: false} {
		w := newWorld(t, 1)
		w.file = w.joinFile("old")
		w.start()
		var wait time.Duration
		for range 10 {
			for w.settle(); w.login == nil; w.settle() {
				w.now = w.tickAt
			}
			w.machine.Disconnected(w.login, err)
			w.settle()
			wait = max(wait, w.tickAt-w.now)
		}
		if wait > time.Minute != slow || wait > 11*time.Minute {
			t.Errorf("after %v it waits %v", err, wait)
		}
		w.now = w.tickAt
		w.wantAcks(w.joinedName()+"@old", 15*time.Second)
	}
}

func TestAJoinFileBringsBackADeviceThatNeverHadAReturnCertificate(t *testing.T) {
	w := newWorld(t, 1)
	w.file, w.hosts["old"] = w.bundle("a", "old"), false
	w.start()
	w.run(time.Minute)
	w.now += day
	w.file, w.hosts["old"] = w.joinFile("old"), true
	w.start()
	w.wantAcks("a@old", 10*time.Second)
}

func TestAnOfferRenamesADevice(t *testing.T) {
	w := enrolled(t, day)
	w.rename = "b"
	w.wantAcks("b@old", 15*time.Second)
	w.start()
	w.wantAcks("b@old", 2*time.Second)
	w.wantProblem(w.problems().Bundle, "")
}

func TestEveryCutOfABundleLeavesTheLastGoodOne(t *testing.T) {
	w := enrolled(t, day)
	next := w.bundle("a", "old")
	for cut := 0; cut < len(next)-1; cut += 1 + w.rand.IntN(40) {
		w.file = next[:cut]
		w.start()
		if w.wantAcks("a@old", 2*time.Second); w.problems().Bundle == "" {
			t.Fatalf("nothing is said of:\n%s", w.file)
		}
	}
	w.file = next
	w.run(15 * time.Second)
	w.wantProblem(w.problems().Bundle, "")
	if w.stored().Bundle.Key != must(bundle.Parse(next)).Key {
		t.Error("the whole file has not won")
	}
}

func TestAWrongBundleIsTriedAndLeft(t *testing.T) {
	for want, wrong := range map[string]func(*world) []byte{
		"connection refused": func(w *world) []byte { return w.bundle("a", "typo") },
		"no ack comes":       func(w *world) []byte { w.hosts["bare"] = false; return w.bundle("a", "bare") },
		"bad certificate":    func(*world) []byte { return newWorld(t, 2).bundle("a", "old") },
		"restart the agent":  func(w *world) []byte { return w.bundle("b", "old") },
		"is the bridge's": func(w *world) []byte {
			return []byte(strings.Replace(string(w.file), "role: device", "role: bridge", 1))
		},
	} {
		w := enrolled(t, day)
		key := w.stored().Bundle.Key
		w.file = wrong(w)
		w.run(time.Minute)
		w.wantAcks("a@old", time.Minute)
		if w.wantProblem(w.problems().Bundle, want); w.stored().Bundle.Key != key || !strings.Contains(w.log.String(), want) {
			t.Errorf("%s: it was kept, or is not in the log:\n%s", want, &w.log)
		}
	}
}

func TestARestartTakesAnotherNameOrAnotherFleetsJoinFile(t *testing.T) {
	w := enrolled(t, day)
	w.file = w.bundle("b", "old")
	w.start()
	w.wantAcks("b@old", 2*time.Second)

	w.root, w.signer = newAuthority("f"), newAuthority("devices")
	clear(w.names)
	w.file, w.hosts["new"] = w.joinFile("new"), true
	w.start()
	w.wantAcks(w.joinedName()+"@new", 15*time.Second)
	w.wantProblem(w.problems().Bundle, "")
}

func TestAMoveIsKeptOnlyOnceAcksComeThroughIt(t *testing.T) {
	w := enrolled(t, day)
	w.order = new(w.root.order("new", w.date().Add(time.Second)))
	w.run(12 * time.Second)
	w.wantProblem(w.machine.Status().Broker.NotMoved, "connection refused")
	w.hosts["new"] = false
	w.run(time.Minute)
	w.wantAcks("a@old", time.Minute)
	w.wantProblem(w.problems().Move, "no ack comes")

	// The order outlasts a restart, the old broker and the certificate.
	w.hosts = map[string]bool{"new": true}
	w.now += 2 * day
	w.start()
	w.wantAcks("a@new", time.Minute)
	if got, want := w.machine.Status(), (Status{RenewsItself: true, Broker: topics.BrokerState{URL: "mqtts://new:8893", Move: w.order.Sequence}}); got != want {
		t.Errorf("the status is %+v", got)
	}
}

func TestOnlyANewOrderFromTheRootMovesADevice(t *testing.T) {
	w := newWorld(t, 1)
	w.life, w.hosts["new"], w.hosts["other"] = day, true, true
	beforeTheBundle := w.root.order("other", w.date())
	w.now += time.Second
	w.file = w.bundle("a", "old")
	first, second := w.root.order("other", w.date().Add(time.Second)), w.root.order("new", w.date().Add(time.Minute))
	edited := first
	edited.Broker = second.Broker
	stays := func(at string, orders ...topics.Move) {
		for _, order := range orders {
			w.order = &order
			w.start()
			if w.run(15 * time.Second); w.ackedAs != at {
				t.Errorf("%+v has left it at %s", order, w.ackedAs)
			}
		}
	}
	stays("a@old", beforeTheBundle, edited, w.signer.order("other", w.date().Add(time.Hour)))
	stays("a@new", second, first)
}

func TestTheBrokerSettingBeatsAnOrder(t *testing.T) {
	w := enrolled(t, day)
	w.broker, w.hosts["new"] = mqtt.Broker{URL: "mqtts://old:8883"}, true
	w.order = new(w.root.order("new", w.date().Add(time.Second)))
	w.start()
	w.run(time.Minute)
	w.wantAcks("a@old", 15*time.Second)
	w.wantProblem(w.machine.Status().Broker.NotMoved, "its setting broker")
}

// life takes a device from its first boot through renewals, an expiry, a move and a new bundle.
// Each stage is run again after a crash, and must still reach its end.
func life(w *world) {
	var name string
	w.file = w.joinFile("old")
	stages := []func(){
		func() { name = w.joinedName(); w.wantAcks(name+"@old", 15*time.Second) },
		func() { w.run(80 * time.Second); w.wantAcks(name+"@old", 15*time.Second) },
		func() { w.now += day; w.start(); w.wantAcks(name+"@old", 15*time.Second) },
		func() {
			w.hosts["new"], w.order = true, new(w.root.order("new", w.date()))
			w.wantAcks(name+"@new", 30*time.Second)
			w.run(2 * time.Second)
			w.hosts, w.order = map[string]bool{"new": true}, nil
		},
		func() { w.start(); w.wantAcks(w.joinedName()+"@new", 15*time.Second) },
		func() { w.file = w.bundle(name, "new"); w.run(15 * time.Second) },
		func() { w.file = nil; w.now += day; w.start(); w.wantAcks(name+"@new", 15*time.Second) },
	}
	w.start()
	for _, stage := range stages {
		if crashes(stage) {
			w.disk.cutPower(w.rand)
			w.start()
			stage()
		}
	}
}

func crashes(stage func()) (crashed bool) {
	defer func() {
		if r := recover(); r != nil {
			if err, _ := r.(error); !errors.Is(err, errCrash) {
				panic(r)
			}
			crashed = true
		}
	}()
	stage()
	return false
}

func TestAPowerCutAtAnyWriteLeavesADeviceThatConnects(t *testing.T) {
	whole := newWorld(t, 0)
	life(whole)
	if whole.disk.writes < 8*4 {
		t.Fatalf("a life has only %d calls to the disk", whole.disk.writes)
	}
	for at := 1; at <= whole.disk.writes; at++ {
		w := newWorld(t, uint64(at))
		w.disk.crashAt = at
		if life(w); w.disk.names[damagedFile] != nil {
			t.Errorf("a power cut at call %d has damaged the file", at)
		}
	}
}

func TestADamagedFileIsPutAsideAndAnUnreadableOneIsLeft(t *testing.T) {
	w := enrolled(t, day)
	w.disk.names[recordFile].content = []byte("kept: [")
	w.start()
	if w.wantAcks("a@old", 2*time.Second); w.disk.names[damagedFile] == nil {
		t.Error("the damaged file is gone")
	}

	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, recordFile), 0o700); err != nil {
		t.Fatal(err)
	}
	o := w.machine.o
	o.Disk, w.file = Dir(dir), w.joinFile("old")
	if _, err := New(o); err == nil || !strings.Contains(err.Error(), "cannot be read") {
		t.Errorf("with a join file: %v", err)
	}
}

func TestANewerFormatIsRefusedAndLeft(t *testing.T) {
	w := enrolled(t, day)
	if text := string(w.disk.names[recordFile].content); !strings.Contains(text, "\nformat: 1\nkept:") {
		t.Error("the file names no format")
	}
	const newer = "format: 2\nkept: [in, another, shape]\n"
	w.disk.names[recordFile].content = []byte(newer)
	w.start()
	if w.wantAcks("a@old", 2*time.Second); string(w.disk.names[recordFile].content) != newer {
		t.Error("the file has changed")
	}
	w.file = w.joinFile("old")
	if _, err := New(w.machine.o); err == nil || !strings.Contains(err.Error(), "format 2, and this release reads up to 1: upgrade the agent") {
		t.Errorf("with a join file: %v", err)
	}
}

func TestOnlyTheOwnerCanReadTheKey(t *testing.T) {
	dir := Dir(t.TempDir())
	w := enrolled(t, day)
	if err := errors.Join(os.WriteFile(dir.path(newFile), nil, 0o644), writeRecord(dir, w.machine.record)); err != nil {
		t.Fatal(err)
	}
	if mode := must(os.Stat(dir.path(recordFile))).Mode(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
	if err := dir.Forget(); err != nil || len(must(os.ReadDir(string(dir)))) > 0 {
		t.Errorf("files are left: %v", err)
	}
}

func FuzzReceived(f *testing.F) {
	f.Add([]byte(`{"result":"Issued","certificate":"AA==","retrySeconds":-1,"sequence":9e18,"time":"9999-01-01T00:00:00Z"}`))
	f.Add([]byte(`{"result":"Offered","sequence":9000000000000000000,"broker":"mqtts://other"}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		w := enrolled(t, day)
		w.send(topics.IdentityAnswerTopic("f", "a"), payload)
		w.send(topics.MoveTopic("f", "a"), payload)
		w.send(topics.Topic{Fleet: "f", Device: "a", Kind: topics.KindAck}.String(), payload)
		w.run(time.Second)
		w.wantAcks("a@old", time.Minute)
	})
}
