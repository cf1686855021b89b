// Package leaks fails a package's tests if they leave a goroutine running.
package leaks

import (
	"testing"

	"go.uber.org/goleak"
)

// Check runs the tests, and then looks for goroutines that have outlived them. It is the whole of a TestMain.
func Check(m *testing.M) {
	goleak.VerifyTestMain(m)
}
