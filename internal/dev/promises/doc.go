// Package promises tests what docs/compatibility.md promises: that nothing
// leaves the public surface, and that what a release stored or sent is read whole.
package promises
