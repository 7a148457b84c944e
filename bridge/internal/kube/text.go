package kube

import (
	"strings"
	"unicode"

	"github.com/outvane/outvane/internal/input"
)

// Plain makes a device's text fit for kubectl to print: one bounded line, with no control character.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, input.Clip(text))
}
