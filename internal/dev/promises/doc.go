// Package promises tests what docs/reference/compatibility.md promises: that the names
// which a release showed its users stay, and that what it stored or sent is read whole.
package promises
