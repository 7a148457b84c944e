//go:build race

package simulation

// The race detector makes a schedule many times slower, and has little to find in one goroutine.
const defaultSeeds = 50
