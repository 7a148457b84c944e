package identity

import (
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/internal/identity/bundle"
)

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
