package conditions

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/topics"
)

const (
	// watching opens the list of mounts in the condition's message.
	watching = "watching"
	// forgetAfter is how long a mount counts as having been writable once it is gone.
	forgetAfter = 5 * time.Minute
)

func readOnly(e *Evaluator, in Input) (findings []finding) {
	e.writable.update(in, in.Limits.ReadOnlyMounts)
	note := e.writable.String()
	for _, fs := range in.Readings.Filesystems {
		f := finding{
			subject: fs.Mount, reason: "TurnedReadOnly", steady: true,
			detail: "was writable and is now read-only; " + note, note: note,
		}
		_, listed := e.writable[fs.Mount]
		f.level = badIf(fs.ReadOnly && (listed || e.atFault(topics.ReadOnlyFilesystem, f)) && !slices.Contains(in.Limits.ReadOnlyMounts, fs.Mount))
		findings = append(findings, f)
	}
	return findings
}

// writableMounts maps each mount that has been writable to when it went missing, or to zero.
type writableMounts map[string]time.Time

func (w writableMounts) update(in Input, exempt []string) {
	present := map[string]bool{}
	for _, fs := range in.Readings.Filesystems {
		present[fs.Mount] = true
		if !fs.ReadOnly {
			w[fs.Mount] = time.Time{}
		}
	}
	for mount, since := range w {
		switch {
		case slices.Contains(exempt, mount):
			delete(w, mount)
		case present[mount]:
			w[mount] = time.Time{}
		case since.IsZero():
			w[mount] = in.Now
		case in.Now.Sub(since) >= forgetAfter:
			delete(w, mount)
		}
	}
}

func (w writableMounts) String() string {
	if len(w) == 0 {
		return ""
	}
	words := []string{watching}
	for _, mount := range slices.Sorted(maps.Keys(w)) {
		words = append(words, strconv.Quote(mount))
	}
	return strings.Join(words, " ")
}
