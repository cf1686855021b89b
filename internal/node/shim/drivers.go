package shim

import (
	"fmt"

	"github.com/muster/muster/internal/node/driver"
)

// newProtocol returns the driver for the protocol that spec names. It must not
// block: the shim calls Run on a goroutine of its own.
func newProtocol(spec Spec, _ driver.Pipes, _ driver.Listener) (driver.Protocol, error) {
	return nil, fmt.Errorf("the protocol %q is unknown", spec.Protocol)
}
