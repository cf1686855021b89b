package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

const (
	// drainSteps waits of drainStep bound the wait for the end of output, which a process outside the family can hold open.
	drainSteps, drainStep = 20, 100 * time.Millisecond
	// resweepAfter is the wait before looking again for a child that the process table did not show.
	resweepAfter = 100 * time.Millisecond
)

// supervise follows the agent from its start until none of its processes is left.
func (s *shim) supervise(c *child) {
	readyAtOnce := s.spec.readyAtOnce()
	s.update(func(st *State) {
		st.Agent, st.StartedAt, st.Stable = c.id, c.started, readyAtOnce && s.spec.StableMs == 0 && !s.spec.waitsForTask()
	})
	if readyAtOnce {
		s.becomeReady()
	}
	stop := s.awaitEnd(c)
	family := s.family(c)
	survivors := s.sweep(c, family, cmp.Or(stop, &Stop{GraceMs: SweepGraceMs}).Grace())
	if slices.Contains(survivors, c.id) {
		s.update(func(st *State) { st.Survivors = survivors })
		return
	}
	<-c.exited
	c.awaitDrained()

	s.finishActivity()
	exit := wire.Exit{PID: c.id.PID, RanMs: c.ran.Milliseconds(), LogPath: agentlog.Path(s.spec.LogDir), LogTail: s.tail()}
	if c.status.Signaled() {
		exit.Signal = cmp.Or(unix.SignalName(c.status.Signal()), c.status.Signal().String())
	} else {
		exit.Code = new(c.status.ExitStatus())
	}
	if !s.adopts {
		exit.Unproved = family.Doubt()
	}
	if stop != nil {
		exit.Stopped, exit.Detail, exit.Limit = stop.Released, stop.Detail, stop.Limit
	}
	s.account(&exit)
	s.update(func(st *State) {
		// A short job can end before its sign of readiness has been read.
		st.Stable = st.Stable || stop == nil && s.spec.StableMs == 0 && s.wasUnderWay()
		exit.Stable = st.Stable
		st.Exit, st.Survivors = &exit, survivors
	})
}

// awaitDrained counts waits instead of time, because time also passes while the shim itself is held up, and the
// agent's last output would then be lost.
func (c *child) awaitDrained() {
	for range drainSteps {
		select {
		case <-c.drained:
			return
		case <-time.After(drainStep):
		}
	}
}

// awaitEnd runs the clocks of readiness and stability. It returns nil when the
// agent has ended by itself, or else the reason to stop it.
func (s *shim) awaitEnd(c *child) *Stop {
	var tooLate, stable <-chan time.Time
	limit := time.Duration(s.spec.ReadyMs) * time.Millisecond
	if limit > 0 {
		tooLate = time.After(limit)
	}
	for ready := s.underWay; ; {
		select {
		case <-ready:
			ready, tooLate, stable = nil, nil, time.After(time.Duration(s.spec.StableMs)*time.Millisecond)
		case <-stable:
			if !s.state.Stable && c.id.Alive() {
				s.update(func(st *State) { st.Stable = true })
			}
		case <-tooLate:
			if closed(s.underWay) || !c.id.Alive() {
				continue
			}
			return s.giveUp(fmt.Sprintf("the agent was not ready within %s: %s", limit, s.whyNotReady()))
		case cause := <-s.unfit:
			if _, passing := errors.AsType[atStart](cause); !passing || !s.state.Stable {
				return s.giveUp(cause.Error())
			}
		case stop := <-s.stops:
			if !c.id.Alive() {
				return nil
			}
			return &stop
		case <-c.exited:
			return nil
		}
	}
}

// family is the shim's descendants. Where it cannot adopt orphans, they are found by their mark and session.
func (s *shim) family(c *child) proc.Family {
	family := proc.Family{Parent: s.state.Shim, Told: c.id}
	if !s.adopts {
		family.Mark, family.Session = proc.Mark(s.spec.Mark), proc.Session{Leader: c.id, SeenAt: proc.Now()}
	}
	return family
}

// sweep ends the agent and its descendants, and returns those that it could not.
func (s *shim) sweep(c *child, family proc.Family, grace time.Duration) []proc.ID {
	ctx, endGrace := context.WithTimeout(context.Background(), grace)
	defer endGrace()
	go func() {
		for stop := range s.stops {
			time.AfterFunc(stop.Grace(), endGrace)
		}
	}()
	if !s.adopts {
		family.Roots, _ = family.Members() // They stay members when their parent ends. Stop looks again.
	}
	c.id.AskToEnd(ctx, grace)
	if !s.adopts {
		return family.Stop(ctx)
	}
	if !c.id.Alive() {
		<-c.exited // By then it is known whether any other child is left.
	}
	// Every descendant is the shim's child or below one, so when the kernel says that there is no child, that is
	// proof. A scan of the process table could miss a process that forks meanwhile.
	for !closed(c.childless) {
		if survivors := family.Stop(ctx); len(survivors) > 0 {
			return survivors
		}
		select {
		case <-c.childless:
		case <-time.After(resweepAfter):
		}
	}
	return nil
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
