package identity

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/enrolment"
)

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
