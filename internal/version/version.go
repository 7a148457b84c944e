// Package version says which build a program is.
package version

import "runtime/debug"

// Version is set by the linker in packaged builds.
var Version string

// String returns [Version], or else the version that the go command recorded.
func String() string {
	if Version != "" {
		return Version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
