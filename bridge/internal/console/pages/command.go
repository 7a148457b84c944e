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

// commandFor returns our own words and then a name, which cannot become a flag.
func commandFor(words, name string) string {
	if strings.HasPrefix(name, "-") {
		words += " --"
	}
	return words + " " + quote(name)
}

func objectCommand(words string, o view.ObjectRef) string {
	if o.Namespace != "" {
		words += " -n " + quote(o.Namespace)
	}
	return commandFor(words, o.Kind+"/"+o.Name)
}

// fleetKey is where a page's context has the fleet's name.
type fleetKey struct{}

// inFleet names the fleet to outvane, which would otherwise act on another.
func inFleet(ctx context.Context, line string) string {
	fleet, _ := ctx.Value(fleetKey{}).(string)
	if rest, ours := strings.CutPrefix(line, "outvane "); ours && fleet != v1alpha1.DefaultFleet {
		return "outvane --fleet " + quote(fleet) + " " + rest
	}
	return line
}
