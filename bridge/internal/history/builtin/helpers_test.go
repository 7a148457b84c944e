package builtin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

// A rig is a store whose clock stands at noon, and whose maintenance runs when the test says.
type rig struct {
	*Store
	t          *testing.T
	maintainer *maintainer
	log        *logBuffer
	close      func()
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func roomyDisk(string) (space, error) { return space{total: 1 << 28, free: 1 << 27}, nil }

func open(t *testing.T, o Options) *rig {
	t.Helper()
	r := &rig{t: t, log: &logBuffer{}}
	o.Fleet, o.Log = "f", zerolog.New(r.log).Level(zerolog.InfoLevel)
	if o.Dir == "" {
		o.Dir = filepath.Join(t.TempDir(), "history")
	}
	if o.Now == nil {
		o.Now = func() time.Time { return noon }
	}
	if o.diskSpace == nil {
		o.diskSpace = roomyDisk
	}
	var err error
	r.Store, err = newStore(o)
	check(t, err)
	r.maintainer, r.stop = newMaintainer(r.Store), func() { close(r.done) }
	r.close = sync.OnceFunc(func() { check(t, r.Close()) })
	t.Cleanup(r.close)
	r.maintainer.keepOpen(t.Context())
	close(r.opened)
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopen stops the store cleanly, lets change at its files, and opens it again.
func (r *rig) reopen(change func()) *rig {
	r.t.Helper()
	r.close()
	if change != nil {
		change()
	}
	return open(r.t, r.o)
}

// killed opens a copy of the files as they are, which is what a kill leaves.
func (r *rig) killed(change func(dir string)) *rig { return r.killedIn(r.t, change) }

func (r *rig) killedIn(t *testing.T, change func(dir string)) *rig {
	t.Helper()
	o := Options{Dir: filepath.Join(t.TempDir(), "history")}
	check(t, os.CopyFS(o.Dir, os.DirFS(r.o.Dir)))
	if change != nil {
		change(o.Dir)
	}
	return open(t, o)
}

// forgetHeadChunks does what the next hour would. Until then, an opening finds late points there again, besides in their block.
func (r *rig) forgetHeadChunks() { check(r.t, os.RemoveAll(r.tsdbPath("chunks_head"))) }

// maintain does all that would be due in time.
func (r *rig) maintain() {
	r.t.Helper()
	m := r.maintainer
	m.reopenAt, m.compacted, m.compactedLate = time.Time{}, time.Time{}, time.Time{}
	if db := m.keepOpen(r.t.Context()); db != nil {
		r.writeFullChunks(r.t.Context())
		m.maintain(r.t.Context(), db)
		m.compacted, m.compactedLate = time.Time{}, time.Time{}
		m.maintain(r.t.Context(), db)
	}
}

// sample is one that was taken some minutes before noon, and has that number as its sequence.
func sample(device string, minutesAgo int) history.Record {
	stamp := topics.Stamp{RunID: "run", Seq: uint64(minutesAgo), Time: noon.Add(-time.Duration(minutesAgo) * time.Minute)}
	return history.Record{Device: device, Sample: &topics.Sample{Stamp: stamp}}
}

func samples(device string, minutesAgo ...int) (records []history.Record) {
	for _, minutes := range minutesAgo {
		records = append(records, sample(device, minutes))
	}
	return records
}

// store fails the test unless every record is stored.
func (r *rig) store(records ...history.Record) {
	r.t.Helper()
	for i, result := range r.Store.Store(context.Background(), records) {
		if result != (history.Result{Outcome: history.Stored}) {
			r.t.Fatalf("record %d: %+v\n%s", i, result, r.log)
		}
	}
}

func (r *rig) try(record history.Record) history.Result {
	return r.Store.Store(r.t.Context(), []history.Record{record})[0]
}

// values returns every point that a selector has, oldest first.
func (r *rig) values(selector string) (values []float64, err error) {
	query, err := r.Engine().NewInstantQuery(r.t.Context(), r.Store, nil, selector+"[2y]", noon.AddDate(1, 0, 0))
	if err != nil {
		return nil, err
	}
	defer query.Close()
	result := query.Exec(r.t.Context())
	matrix, _ := result.Value.(promql.Matrix)
	for _, series := range matrix {
		for _, p := range series.Floats {
			values = append(values, p.F)
		}
	}
	return values, result.Err
}

// expect takes the samples that a device must have, as their minutes before noon.
func (r *rig) expect(device string, minutesAgo ...int) {
	r.t.Helper()
	got, err := r.values(`outvane_device_sample_sequence{fleet="f",device="` + device + `"}`)
	if err != nil || fmt.Sprint(got) != fmt.Sprint(minutesAgo) {
		r.t.Fatalf("%s has %v (%v), want %v\n%s", device, got, err, minutesAgo, r.log)
	}
}

func (r *rig) expectLog(text string, times int) {
	r.t.Helper()
	if got := strings.Count(r.log.String(), text); got != times {
		r.t.Fatalf("the log has %q %d times, want %d:\n%s", text, got, times, r.log)
	}
}
