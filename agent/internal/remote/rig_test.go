package remote

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/internal/protocol/uplink"
	"github.com/outvane/outvane/topics"
)

// The rig plays these out. Settings with the first get no acks, and those with the second crash the agent.
const (
	cutsLink = `{"units": ["cut"]}`
	crashes  = `{"units": ["crash"]}`
)

// disk keeps names and contents apart, and a power cut keeps of each only what was synced, or by chance more.
type disk struct {
	names, syncedNames map[string]*file
	// fail, if set, is asked before each change.
	fail           func() error
	writes, failed int
}

type file struct{ content, synced []byte }

func (d *disk) ReadFile(name string) ([]byte, error) {
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	return d.names[name].content, nil
}

func (d *disk) change(do func()) error {
	if d.fail != nil {
		if err := d.fail(); err != nil {
			d.failed++
			return err
		}
	}
	do()
	return nil
}

func (d *disk) WriteFile(name string, content []byte) error {
	return d.change(func() { d.names[name], d.writes = &file{content: content}, d.writes+1 })
}

func (d *disk) Rename(from, to string) error {
	return d.change(func() { d.names[to] = d.names[from]; delete(d.names, from) })
}

func (d *disk) Sync(name string) error {
	return d.change(func() {
		if name == "." {
			d.syncedNames = maps.Clone(d.names)
		} else {
			d.names[name].synced = d.names[name].content
		}
	})
}

func (d *disk) powerCut(random *rand.Rand) {
	if random.IntN(2) == 0 {
		d.names = maps.Clone(d.syncedNames)
	}
	for _, f := range d.names {
		f.content = f.synced
	}
	d.syncedNames = maps.Clone(d.names)
}

var errDisk = errors.New("the disk fails")

// rig is a machine in an agent that samples at each heartbeat, and whose bridge acks at once while the link works.
type rig struct {
	*Machine
	t        *testing.T
	random   *rand.Rand
	local    *settings.Local
	disk     *disk
	assigned configs

	now, sampledAt, stepAt time.Duration
	next                   Next
	link                   uplink.Progress
	runs                   int
	offline                bool
	// getsNoAcks is a value of units that has come to cut the link.
	getsNoAcks string
	// hangsUp, if set, says whether the connection ends before each sample.
	hangsUp func(*settings.Settings) bool

	last *settings.Settings
	// trials counts how often each value of units has come into force. acked counts the acks under each set of values.
	trials map[string]int
	acked  map[topics.Digest]int
}

func newRig(t *testing.T, args ...string) *rig {
	r := &rig{
		t: t, random: rand.New(rand.NewPCG(1, 2)), local: local(t, args...), trials: map[string]int{}, acked: map[topics.Digest]int{},
		disk: &disk{names: map[string]*file{}, syncedNames: map[string]*file{}},
	}
	r.restart()
	return r
}

func local(t *testing.T, args ...string) *settings.Local {
	l, err := settings.Read(args, io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func (r *rig) restart() {
	r.disk.powerCut(r.random)
	r.runs++
	r.link = uplink.Progress{RunID: fmt.Sprint(r.runs), Connection: "first"}
	r.Machine = New(Options{Local: r.local, Disk: r.disk, Now: func() time.Duration { return r.now }})
	r.step()
}

func (r *rig) assign(name string, generation int64, priority int, settings string) {
	manifest := fmt.Appendf(nil, `{"metadata": {"uid": "uid-%s", "generation": %d}, "spec": {"priority": %d, "settings": %s}}`, name, generation, priority, settings)
	r.assigned = r.assigned.with(Assigned([]topics.Assignment{{Object: topics.ObjectRef{Kind: kinds.EdgeConfigName, Name: name}, Manifest: manifest}})[0])
	r.step()
}

func (r *rig) unassign(name string) {
	r.assigned = r.assigned.without(name)
	r.step()
}

// step is the only way in which the machine runs, and only when it has asked to or something has changed.
func (r *rig) step() {
	r.Want(r.assigned)
	r.next = r.Step(r.link)
	if r.stepAt = never; r.next.Wait > 0 {
		r.stepAt = r.now + r.next.Wait
	}
	if c := r.Settings(); c != r.last {
		r.last = c
		r.trials[fmt.Sprint(c.Units)]++
	}
	if r.next.WantSample {
		r.sampledAt = r.now + time.Second - r.last.Heartbeat()
	}
}

func (r *rig) pass(span time.Duration) {
	for end := r.now + span; ; {
		sampleAt := max(r.now, r.sampledAt+r.Settings().Heartbeat())
		if r.now = min(end, sampleAt, r.stepAt); r.now == end {
			return
		} else if r.now == sampleAt {
			r.sample()
		} else {
			r.step()
		}
	}
}

func (r *rig) sample() {
	c := r.Settings()
	r.link.Made, r.sampledAt = r.link.Made+1, r.now
	if r.hangsUp != nil && r.hangsUp(c) {
		r.link.Connection = fmt.Sprint(r.now)
	}
	switch units := fmt.Sprint(c.Units); {
	case units == "[crash]":
		r.restart()
	case units != "[cut]" && units != r.getsNoAcks && !r.offline:
		r.link.Acked = r.link.Made
		if r.acked[c.Digest()]++; r.next.OnProgress {
			r.step()
		}
	}
}

// want checks one EdgeConfig's phase and generations, and the interval in force.
func (r *rig) want(name, want string, interval time.Duration) {
	r.t.Helper()
	s := r.state(name)
	got := fmt.Sprintf("%s wanted %d running %d failed %d", s.Phase, s.Wanted, s.Running, s.Failed)
	if s.Reverted {
		got += " reverted"
	}
	if got != want || r.Settings().Interval != interval {
		r.t.Errorf("%s: got %s (%s) at %v, want %s at %v", name, got, s.Message, r.Settings().Interval, want, interval)
	}
}

func (r *rig) wantTrials(units string, want int) {
	r.t.Helper()
	if got := r.trials[units]; got != want {
		r.t.Errorf("%s has run %d times, want %d", units, got, want)
	}
}
