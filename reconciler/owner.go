package reconciler

import "github.com/muster/muster/events"

// ownerTask ends what a roster entry owned, once the entry has left the roster.
type ownerTask string

func (t ownerTask) run(r *Reconciler) {
	if r.tx.OwnerGone(string(t)) {
		r.tx.EndOwned(string(t))
	}
}

// resumeOwners finishes the work of a writer that stopped between an owner's exit and the end of all that it owned.
func (r *Reconciler) resumeOwners() {
	for _, id := range r.tx.Owners() {
		r.wake(ownerTask(id))
	}
}

// reactForOwners runs before placement is woken, so that the slot which an owner frees does not go to a spawn that it owned.
func (r *Reconciler) reactForOwners(e events.Event) {
	switch d := e.Data.(type) {
	case *events.AgentExited:
		r.wake(ownerTask(d.AgentID))
	case *events.IdentityRemoved:
		r.wake(ownerTask(d.AgentID))
	}
}
