package inspect

import (
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// roll is the devices that one of the bridge's conditions names. Reports live
// only in the bridge's memory, so that message is the cluster's one trace of them.
type roll struct {
	named map[string]Verdict
	// whole means that every device which is not named is ready.
	whole bool
}

var (
	headline = regexp.MustCompile(`^(?:As of \S+ )?(\d+) of (\d+) devices (are ready|report:)`)
	entry    = regexp.MustCompile(`(; failed: |; waiting for: |, )([a-z0-9][-a-z0-9.]*)`)
	more     = regexp.MustCompile(` and (\d{1,9}) more$`)
)

// readRoll reads a message such as "1 of 4 devices are ready; failed: a (no
// lens); waiting for: b, c". The words in brackets can be a device's own, and can
// look like more entries. They cannot hide any, so a count that adds up proves the rest.
func readRoll(message string, assigned sets.Set[string]) (roll, bool) {
	head := headline.FindStringSubmatch(message)
	if head == nil || head[2] != strconv.Itoa(len(assigned)) {
		return roll{}, false
	}
	var entries [][]int
	for _, at := range entry.FindAllStringSubmatchIndex(message, -1) {
		if assigned.Has(message[at[4]:at[5]]) {
			entries = append(entries, at)
		}
	}
	r := roll{named: map[string]Verdict{}}
	standing, unnamed := waiting, 0
	for i, at := range entries {
		opening, name, words := message[at[2]:at[3]], message[at[4]:at[5]], message[at[1]:]
		if i+1 < len(entries) {
			words = message[at[1]:entries[i+1][0]]
		}
		if rest := more.FindStringSubmatch(words); rest != nil {
			n, _ := strconv.Atoi(rest[1]) // nine digits fit
			words, unnamed = strings.TrimSuffix(words, rest[0]), unnamed+n
		}
		switch opening {
		case "; failed: ":
			standing = failed
		case "; waiting for: ":
			standing = waiting
		}
		r.named[name] = Verdict{name, standing, strings.TrimSuffix(strings.TrimPrefix(words, " ("), ")")}
	}
	r.whole = unnamed == 0
	if head[3] == "are ready" {
		return r, head[1] == strconv.Itoa(len(assigned)-len(entries)-unnamed)
	}
	// A workload's message has only the bridge's words, and no count of those that it names.
	_, list, _ := strings.Cut(message, "; ")
	return r, strings.Count(list, "(") == len(entries)
}
