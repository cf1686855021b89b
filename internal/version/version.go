// Package version says which build of muster is running.
package version

import "runtime/debug"

// stamped is for a build outside a checkout:
//
//	go build -ldflags "-X github.com/muster/muster/internal/version.stamped=v1.2.3"
var stamped string

// String returns the version that the go command stamped into the binary: a
// tag, or a pseudo-version that names the commit. It is "devel" without one.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
