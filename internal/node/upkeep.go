package node

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/wire"
)

const (
	// mendEvery is how often the node looks at what it relies on. It writes to
	// the disk only before a spawn, at each check, and while something is wrong.
	mendEvery = 3 * time.Second
	caFile    = "ca.pem"
)

// upkeep repairs what it can of the things that every launch needs, and returns what is still wrong. If `probe` is
// true, it also tests that the disk can be written.
func (n *node) upkeep(probe bool) error {
	if err := n.sup.Mend(); err != nil {
		return err
	}
	if n.tempDir != "" {
		if err := os.MkdirAll(n.tempDir, 0o700); err != nil {
			return fmt.Errorf("TMPDIR: %w", err)
		}
	}
	if _, err := n.sup.ShimProgram(); err != nil || !probe {
		return err
	}
	return n.sup.Probe()
}

// ownTempDir returns TMPDIR if it exists. Agents inherit it, so the node makes it again if it is removed.
func ownTempDir() string {
	if info, err := os.Stat(os.Getenv("TMPDIR")); err == nil && info.IsDir() {
		return os.Getenv("TMPDIR")
	}
	return ""
}

func (n *node) keepMending() {
	for probed := time.Now(); ; {
		select {
		case <-time.After(min(mendEvery, n.cfg.CheckEvery)):
		case <-n.ctx.Done():
			return
		}
		n.dialer.receipt.save()
		probe := n.trouble.Load() != nil || time.Since(probed) >= n.cfg.CheckEvery
		if probe {
			probed = time.Now()
		}
		if err := n.upkeep(probe); err != nil || probe {
			n.onLoop(func() { n.setTrouble(err) })
		}
	}
}

// setTrouble tells the server why the node can start nothing. A nil error tells it that the node has recovered.
func (n *node) setTrouble(err error) {
	switch was := n.trouble.Load(); {
	case errors.Is(err, supervisor.ErrLocked): // The lock was removed, and another daemon came first.
		n.resign(err)
	case err != nil && was == nil: // Each change of profile is an event, so only the first message is kept.
		n.log.Error().Err(err).Msg("the node cannot start agents")
		n.trouble.Store(new("the node cannot start agents: " + err.Error()))
	case err == nil && was != nil:
		n.log.Info().Msg("the node can start agents again")
		n.trouble.Store(nil)
	default:
		return
	}
	n.advertise()
}

// advertised returns the profile to send to the server. It adds the node's witness, and marks every harness as
// failed while the node is in trouble.
func (n *node) advertised() events.NodeProfile {
	profile := n.profile
	profile.Witness = n.witness
	if trouble := n.trouble.Load(); trouble != nil {
		profile.Capabilities = slices.Clone(profile.Capabilities)
		for i := range profile.Capabilities {
			if c := &profile.Capabilities[i]; strings.HasPrefix(c.Name, wire.CapSpawn) {
				c.Metadata.Problem, c.Metadata.CheckFailed = *trouble, true
			}
		}
	}
	return profile
}

// ownFault returns the failure of a spawn that the node is in no state to run, or nil. It is
// asked before the grant, while the server can still give the spawn to another node.
func (n *node) ownFault(a *attempt) *fault.Error {
	err := n.upkeep(true)
	n.setTrouble(err)
	// A server that knew of a harness's problem chose this node as its last resort. That
	// spawn goes on, and fails with a log like any other.
	known := slices.ContainsFunc(n.profile.Capabilities, func(c events.Capability) bool {
		return c.Name == wire.CapSpawn+a.input.Harness && c.Metadata.Problem != ""
	})
	if err == nil && !known {
		err = a.harness.Problem()
	}
	if err == nil {
		return nil
	}
	failure := fault.New(fault.SpawnFailed, "the node cannot start %s: %v", a.input.Harness, err)
	failure.NodeFault = true
	return failure
}
