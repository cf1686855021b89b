// Package version says which build of muster is running.
package version

import "runtime/debug"

// String returns the version that the go command stamped into the binary: a
// tag, or a pseudo-version that names the commit. It is "devel" without one.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
