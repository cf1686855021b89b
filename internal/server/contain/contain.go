// Package contain keeps a panic in one workspace's work from ending the server,
// and with it every other workspace.
package contain

import (
	"fmt"
	"runtime/debug"
)

// Panic runs do, and returns a panic in it as an error that has the stack.
// Whatever do was changing may be half changed, so the caller must drop it.
func Panic(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}
