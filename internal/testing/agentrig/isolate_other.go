//go:build !linux

package agentrig

import "errors"

// Isolate fails, because only Linux has network namespaces.
func Isolate() error { return checkIsolated() }

func checkIsolated() error {
	return errors.New("the coding agents run only in a network namespace, which needs Linux")
}
