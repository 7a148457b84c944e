package bridge

import (
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/bridge/internal/rules"
	"github.com/outvane/outvane/internal/inspect"
)

// The operator's tool cannot import the rules, so it has their kinds in a list.
func TestDescribeKnowsEveryBuiltinKind(t *testing.T) {
	var kinds []string
	for _, rule := range rules.Builtin(rules.Options{}) {
		kinds = append(kinds, strings.ToLower(rule.Kind.GroupKind().String()))
	}
	if !slices.Equal(kinds, inspect.BuiltinKinds) {
		t.Errorf("the rules are for %q, and inspect.BuiltinKinds has %q", kinds, inspect.BuiltinKinds)
	}
}
