package kube

import "github.com/outvane/outvane/internal/input"

// Sanitize makes a device's text fit for kubectl to print: one bounded line, which ends in "…" if it was cut.
func Sanitize(text string) string { return input.Line(input.Clip(text), input.MaxTextBytes) }
