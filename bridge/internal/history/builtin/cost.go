package builtin

import (
	"fmt"
	"regexp/syntax"
	"strings"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/strutil"
)

// CheckCost refuses PromQL that would take too much time or memory even to parse. It leaves errors of syntax to the parser.
func CheckCost(maxOperators int, texts ...string) error {
	operators, size := 0, 0
	for _, text := range texts {
		lexer, inBraces := parser.Lex(text), false
		for item, previous := (parser.Item{}), parser.ItemType(0); item.Typ != parser.EOF && item.Typ != parser.ERROR; previous = item.Typ {
			switch lexer.NextItem(&item); {
			case item.Typ == parser.LEFT_BRACE, item.Typ == parser.RIGHT_BRACE:
				inBraces = item.Typ == parser.LEFT_BRACE
			case item.Typ == parser.STRING && (!inBraces || previous == parser.EQL_REGEX || previous == parser.NEQ_REGEX):
				size += regexpSize(item.Val) // outside a selector it may be label_replace's
			case !inBraces && (item.Typ.IsOperator() || item.Typ == parser.LEFT_PAREN || item.Typ == parser.LEFT_BRACKET):
				operators++
			}
			if operators > maxOperators {
				return fmt.Errorf("it has more than %d operators and brackets: split it, or match many values with one =~", maxOperators)
			} else if size > maxRegexpSize {
				return fmt.Errorf("its regular expressions have more than %d characters once their repeats are written out: use * or + in place of a count", maxRegexpSize)
			}
		}
	}
	return nil
}

// regexpSize takes a quoted string. One that is no regular expression costs nothing.
func regexpSize(quoted string) int {
	text, err := strutil.Unquote(quoted)
	if err != nil || !strings.ContainsAny(text, `{\`) {
		return len(text)
	}
	// label_replace wraps its expression like this, and a text such as a)|(b is valid only when wrapped.
	tree, err := syntax.Parse("^(?s:"+text+")$", syntax.Perl)
	if err != nil {
		return 0
	}
	return unrolledSize(tree)
}

func unrolledSize(tree *syntax.Regexp) int {
	size := len(tree.Rune)
	if tree.Op == syntax.OpCharClass {
		size = 1 + size/32 // its ranges take 4 bytes for each end
	}
	for _, sub := range tree.Sub {
		size += unrolledSize(sub)
	}
	if tree.Op == syntax.OpRepeat {
		size *= max(tree.Min, tree.Max, 1)
	}
	return 1 + size
}
