//go:build race

package rules

// The race detector makes a rule many times slower, and has nothing to find in a pure function.
const seeds = 10
