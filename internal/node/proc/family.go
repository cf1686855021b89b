package proc

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// Family is a set of processes with all their descendants, never including the caller. A field that is zero adds
// no members, so the zero Family is empty.
type Family struct {
	Roots []ID
	// Parent is a process whose descendants are members. It is not one itself.
	Parent ID
	// Mark finds the members whose line of parents is broken.
	Mark Mark
	// Session finds those that have lost the mark as well.
	Session Session
	// Told is a member that has already been sent TERM, and must not be sent it again.
	Told ID
}

// Session is the session that a process began.
//
// A session's id is its leader's pid, which another leader can get once the
// session is empty. So the id alone proves nothing. It is believed only if the
// session has a known member, or one that is too old to be a later session's.
type Session struct {
	// Leader has no Start if only its pid is known.
	Leader ID
	// SeenAt is when the leader was last known to live, if that was noted.
	SeenAt Tick
}

// reuseTakes is a time within which no system goes through all its pids, so a pid cannot be reused sooner.
const reuseTakes = 5 * time.Second

// has reports whether a process is in a session with this one's id.
func (s Session) has(e entry) bool {
	return s.Leader.PID > 1 && e.session == s.Leader.PID && e.id.Boot == s.Leader.Boot
}

// predatesReuse reports whether a process began before the leader's pid can have been given to another.
func (s Session) predatesReuse(e entry) bool {
	lastSeen := max(int64(s.SeenAt), s.Leader.Start)
	return s.Leader.Start > 0 && e.id.Start >= s.Leader.Start && e.id.Start <= lastSeen+int64(reuseTakes/tick)
}

// reused reports whether another process has the leader's pid, which shows that the session has ended.
func (s Session) reused(table []entry) bool {
	return s.Leader.Start > 0 && slices.ContainsFunc(table, func(e entry) bool { return e.id.PID == s.Leader.PID && e.id != s.Leader })
}

// isOlder reports whether a process began before the leader, and so cannot descend from it.
func (s Session) isOlder(e entry) bool {
	return e.id.Boot == s.Leader.Boot && e.id.Start < s.Leader.Start
}

// Members lists the family's living processes, parents before their children.
func (f Family) Members() ([]ID, error) {
	table, err := f.table()
	return f.membersIn(table), err
}

// table returns the part of the process table that can hold members.
func (f Family) table() ([]entry, error) {
	if f.Parent.PID == os.Getpid() && f.Mark == "" && f.Session == (Session{}) {
		if table, ok := ownDescendants(); ok {
			return table, nil
		}
	}
	return look()
}

func (f Family) membersIn(table []entry) (living []ID) {
	known := func(e entry) bool {
		return e.id == f.Parent || slices.Contains(f.Roots, e.id) || !f.Session.isOlder(e) && f.Mark.isOn(e)
	}
	members := withDescendants(table, known)
	sessionProved := slices.ContainsFunc(members, f.Session.has) ||
		slices.ContainsFunc(table, func(e entry) bool { return f.Session.has(e) && f.Session.predatesReuse(e) })
	if sessionProved && !f.Session.reused(table) {
		members = withDescendants(table, func(e entry) bool { return f.Session.has(e) || known(e) })
	}
	for _, e := range members {
		if !e.zombie && e.id != f.Parent && e.id.PID != os.Getpid() {
			living = append(living, e.id)
		}
	}
	return living
}

// withDescendants returns the chosen processes and all below them. Init and the kernel's are never chosen.
func withDescendants(table []entry, chosen func(entry) bool) (found []entry) {
	children := map[int][]entry{}
	for _, e := range table {
		if e.id.PID > 1 && chosen(e) {
			found = append(found, e)
		} else {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	for i := 0; i < len(found); i++ {
		pid := found[i].id.PID
		found = append(found, children[pid]...)
		delete(children, pid)
	}
	return found
}

// suspectsIn lists the pids of living processes that may be members, though that
// cannot be proved. They are never signalled.
func (f Family) suspectsIn(table []entry) (pids []int) {
	s, members := f.Session, f.membersIn(table)
	if s.Leader.PID <= 1 {
		return nil
	}
	exists := make(map[int]bool, len(table))
	for _, e := range table {
		exists[e.id.PID] = true
	}
	reused := s.reused(table)
	for _, e := range table {
		if e.zombie || e.id.Boot != s.Leader.Boot || s.isOlder(e) || slices.Contains(members, e.id) {
			continue
		}
		// The system's own services have init as their parent too, but each leads a session.
		orphaned := e.parent == 1 && !exists[e.session]
		if s.has(e) && !reused || orphaned && e.traits().hidden {
			pids = append(pids, e.id.PID)
		}
	}
	return pids
}

// Doubt says why a family that has no members is not proved gone, or returns "".
func (f Family) Doubt() string {
	table, err := look()
	if err != nil {
		return "the process table cannot be read: " + err.Error()
	}
	if pids := f.suspectsIn(table); len(pids) > 0 {
		return fmt.Sprintf("processes %v may be its own, and were left alone because that cannot be proved", pids)
	}
	return ""
}
