package pages

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/bridge/internal/console/view"
)

var (
	bareWord = regexp.MustCompile(`^[A-Za-z0-9_./:-]+$`)
	// Printable ASCII, less the quote and the backslash, on which shells differ.
	quotable = regexp.MustCompile(`^[ -&(-\[\]-~]*$`)
)

// quote makes any text one word of a shell command that is safe to paste.
func quote(word string) string {
	switch {
	case bareWord.MatchString(word):
		return word
	case quotable.MatchString(word):
		return "'" + word + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(word) {
		if s := string(rune(b)); bareWord.MatchString(s) {
			escaped.WriteString(s)
		} else {
			fmt.Fprintf(&escaped, `\%03o`, b)
		}
	}
	return "$'" + escaped.String() + "'"
}

// commandFor appends a quoted name to a trusted command. The name cannot be read as a flag.
func commandFor(command, name string) string {
	if strings.HasPrefix(name, "-") {
		command += " --"
	}
	return command + " " + quote(name)
}

func objectCommand(command string, o view.ObjectRef) string {
	if o.Namespace != "" {
		command += " -n " + quote(o.Namespace)
	}
	return commandFor(command, o.Kind+"/"+o.Name)
}

// fleetKey is where a page's context has the fleet's name.
type fleetKey struct{}

// inFleet adds --fleet to an outvane command, which would otherwise act on the default fleet.
func inFleet(ctx context.Context, line string) string {
	fleet, _ := ctx.Value(fleetKey{}).(string)
	if rest, ours := strings.CutPrefix(line, "outvane "); ours && fleet != v1alpha1.DefaultFleet {
		return "outvane --fleet " + quote(fleet) + " " + rest
	}
	return line
}
