package verify_test

import (
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/verify"
)

func TestWhatIsOwnedMustEndWithItsOwner(t *testing.T) {
	child := with(spawn("b"), func(r *requested) { r.CallerID, r.Spawn.Owned = "agt_a", true })
	queued := func() *log { return newLog().running("a").commit(child) }
	running := func() *log {
		return queued().commit(dispatched("b"), registered("b")).wait(2*time.Second).commit(started("b"), spawned("b"))
	}
	ownerExits, stopOrphan := exited("a", events.ExitCrashed), stop("b", events.StopOwnerExited)

	for name, l := range map[string]*log{
		"stopped":       running().commit(ownerExits).commit(stopOrphan).busy(time.Minute).commit(exited("b", events.ExitOwnerExited)),
		"cancelled":     queued().commit(ownerExits, failed("b")).busy(time.Minute),
		"ended earlier": running().commit(exited("b", events.ExitCrashed), ownerExits).busy(time.Minute),
	} {
		if r := l.check(); len(r.Findings) > 0 {
			t.Errorf("%s: %v", name, r.Findings)
		}
	}
	wantOnly(t, running().commit(ownerExits).busy(time.Minute).check(), verify.Violation, verify.Owned, "outlived its owner")
	wantOnly(t, queued().commit(ownerExits).busy(55*time.Second).check(), verify.Violation, verify.Owned, "outlived its owner")
	wantOnly(t, running().commit(stopOrphan).check(), verify.Violation, verify.Owned, "no owner that has left")
	wantOnly(t, newLog().running("b").commit(stopOrphan).check(), verify.Violation, verify.Owned, "no owner that has left")
	wantOnly(t, newLog().commit(child).check(), verify.Violation, verify.Owned, "not on the roster")
	wantOnly(t, running().commit(exited("b", events.ExitOwnerExited)).check(), verify.Violation, verify.ExitReason, "not stopped for that")
}

func TestASpawnMustGoToANodeThatHasWhatItNeeds(t *testing.T) {
	limited := with(spawn("a"), func(r *requested) { r.Spawn.Needs = []string{"muster:max_run_ms"} })
	wantOnly(t, newLog().commit(limited, dispatched("a")).check(), verify.Violation, verify.Placement, "muster:max_run_ms")
}

func TestAChildMayNotHaveMoreRightsThanItsParent(t *testing.T) {
	narrow := func(x string) *events.AgentRegistered {
		return with(registered(x), func(r *events.AgentRegistered) { r.Rights = events.RightsOwn })
	}
	asked := func() *log {
		child := with(spawn("b"), func(r *requested) { r.CallerID = "agt_a" })
		return newLog().commit(spawn("a"), dispatched("a"), narrow("a")).commit(child, dispatched("b"))
	}
	if r := asked().commit(narrow("b")).check(); len(r.Findings) > 0 {
		t.Error(r.Findings)
	}
	wantOnly(t, asked().commit(registered("b")).check(), verify.Violation, verify.Rights, "more rights")
}
