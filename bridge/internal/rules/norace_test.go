//go:build !race

package rules

const seeds = 30
