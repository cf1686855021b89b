package shim

import (
	"fmt"

	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/driver/acp"
	"github.com/muster/muster/internal/node/driver/oneshot"
)

// newProtocol returns the driver for the protocol that spec names. It must not
// block: the shim calls Run on a goroutine of its own.
func newProtocol(spec Spec, pipes driver.Pipes, listener driver.Listener) (driver.Protocol, error) {
	switch spec.Protocol {
	case acp.Name:
		return acp.New(spec.ACP, pipes, listener), nil
	case oneshot.Name:
		return oneshot.New(spec.Output, pipes, listener), nil
	}
	return nil, fmt.Errorf("the protocol %q is unknown", spec.Protocol)
}
