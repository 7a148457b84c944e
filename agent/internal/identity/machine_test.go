package identity

import (
	"io"
	"syscall"
	"testing"
	"time"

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
