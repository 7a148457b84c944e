package conditions

import (
	"slices"
	"time"

	"github.com/outvane/outvane/topics"
)

var readOnlyFilesystem = rule{
	conditionType: "ReadOnlyFilesystem",
	healthyReason: "NoneTurnedReadOnly",
	reasons: []reason{
		{"TurnedReadOnly", "a file system that was writable is read-only", "it is writable"},
	},
	needs:    []string{"filesystems"},
	find:     findReadOnly,
	excluded: mountExcluded,
}

// forgetAfter is how long a mount counts as having been writable once it is gone.
const forgetAfter = 5 * time.Minute

func findReadOnly(e *Evaluator, in Input) (findings []finding) {
	e.writable.update(in, in.Thresholds.ReadOnlyMounts)
	for _, fs := range in.Readings.Filesystems {
		f := finding{subject: fs.Mount, reason: "TurnedReadOnly", updatesDetail: true, detail: "was writable and is now read-only"}
		_, wasWritable := e.writable[fs.Mount]
		f.level = badIf(fs.ReadOnly && (wasWritable || e.atFault(topics.ReadOnlyFilesystem, f)) && !slices.Contains(in.Thresholds.ReadOnlyMounts, fs.Mount))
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
