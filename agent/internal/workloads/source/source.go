// Package source asks systemd and container runtimes about the workloads that they run.
package source

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// Workload is what a source says of one unit or container.
type Workload struct {
	Name, Image string
	// State is one of those in topics, but never crashLooping.
	State string
	// Restarts counts automatic restarts. A source may reset the count to zero.
	Restarts *int64
	// Exits are oldest first. The last may be one that an earlier call gave too.
	Exits []Exit
	// CPUTime starts from zero with each run.
	CPUTime     *time.Duration
	MemoryBytes *int64
}

// Exit is the end of one run.
type Exit struct {
	Time time.Time
	// Code is the exit status, or 128 plus the signal.
	Code int64
	// Cause is what the code does not say, such as [OOMKill].
	Cause string
	Clean bool
}

// OOMKill is systemd's word, and serves for containers too.
const OOMKill = "oom-kill"

// Problem is an error that we wrote, with no text from a server.
type Problem string

func (p Problem) Error() string { return string(p) }

func problemf(format string, args ...any) error { return Problem(fmt.Sprintf(format, args...)) }

// Patterns are names with *, ? and [], as a shell has them. A backslash is itself, since units' names have them.
type Patterns []string

// Validate says which pattern is malformed.
func (p Patterns) Validate() error {
	for _, pattern := range p {
		if _, err := match(pattern, ""); err != nil || pattern == "" || strings.ContainsFunc(pattern, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
			return fmt.Errorf("%.120q is no name or pattern: give each as an item of the list, as in [nginx, \"camera-*\"]", pattern)
		}
	}
	return nil
}

// Match reports whether a pattern fits the name, or its part after the last slash.
func (p Patterns) Match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		whole, _ := match(pattern, name) // Validate has seen to the error
		last, _ := match(pattern, path.Base(name))
		return whole || last
	})
}

// Unmatched returns the patterns that are literal names, and fit none of the workloads.
func (p Patterns) Unmatched(workloads []Workload) (names []string) {
	for _, pattern := range p {
		fits := func(w Workload) bool { return Patterns{pattern}.Match(w.Name) }
		if !strings.ContainsAny(pattern, "*?[") && !slices.ContainsFunc(workloads, fits) && !slices.Contains(names, pattern) {
			names = append(names, pattern)
		}
	}
	return names
}

func match(pattern, name string) (bool, error) {
	return path.Match(strings.ReplaceAll(strings.ReplaceAll(pattern, `\`, `\\`), "[!", "[^"), name)
}

// Counter adds up a count that may start again from zero.
type Counter struct{ Total, last int64 }

// Observe takes the count as it is now, and returns how much it has grown.
func (c *Counter) Observe(count int64) (growth int64) {
	if growth = count - c.last; growth < 0 {
		growth = count
	}
	c.Total, c.last = c.Total+growth, count
	return growth
}
