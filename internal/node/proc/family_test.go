package proc

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// These tests match against a table that is made up, so nothing real is read or signalled.

const (
	ours   Mark = "MUSTER_LAUNCH=AAAAAAAAAAAAAAAAAAAAAAAAAA.agt_1"
	theirs Mark = "MUSTER_LAUNCH=BBBBBBBBBBBBBBBBBBBBBBBBBB.agt_1"
	// far is added to each pid, so that none is the test's own.
	far = 1 << 24
)

func at(pid int, start time.Duration) ID {
	return ID{Boot: "boot", PID: far + pid, Start: int64(start / tick)}
}

// row is a process whose parent is init if it is given as 0.
func row(id ID, parent, session int, t traits) entry {
	e := entry{id: id, parent: far + parent, session: far + session, traits: func() traits { return t }}
	if parent == 0 {
		e.parent = 1
	}
	return e
}

func with(m Mark) traits { return traits{env: []string{string(m)}} }

func TestAFamilyMatchesItsOwnAndDoubtsWhatItCannotProve(t *testing.T) {
	leader := at(10, time.Hour)
	bystanders := []entry{
		{id: ID{Boot: "boot", PID: 1}, traits: func() traits { return with(ours) }},
		{id: ID{Boot: "boot", PID: 2}, traits: func() traits { return traits{} }},
		row(at(3, 2*time.Hour), 0, 3, traits{env: []string{string(theirs), "", "MUSTER_LAUNCH=", "MUSTER_LAUNCH=short"}, number: theirs.number()}),
		row(at(4, 2*time.Hour), 3, 3, traits{number: Mark("").number()}),
		row(at(5, 2*time.Hour), 0, 5, traits{hidden: true}),
		row(at(6, time.Minute), 0, 7, traits{hidden: true}),
	}
	launch := Family{Mark: ours, Session: Session{Leader: leader}}
	watched, pidOnly, rebooted := launch, launch, launch
	watched.Session.SeenAt, pidOnly.Session.Leader.Start, rebooted.Session.Leader.Boot = Tick(2*time.Hour/tick), 0, "earlier"
	early, late := at(11, time.Hour+time.Second), at(12, 2*time.Hour)

	for name, c := range map[string]struct {
		family Family
		rows   []entry
		want   string // the members, then the suspects
	}{
		"nothing given":                    {Family{Roots: []ID{{}}}, nil, "[] []"},
		"a mark with no value":             {Family{Mark: "MUSTER_LAUNCH="}, nil, "[] []"},
		"a mark that can be guessed":       {Family{Mark: "MUSTER_LAUNCH=short"}, nil, "[] []"},
		"init as a root":                   {Family{Roots: []ID{bystanders[0].id}}, nil, "[] []"},
		"init's session":                   {Family{Session: Session{Leader: bystanders[0].id}}, nil, "[] []"},
		"a launch that has gone":           {launch, nil, "[] []"},
		"a parent is spared":               {Family{Parent: leader}, []entry{row(leader, 0, 10, traits{}), row(late, 10, 12, traits{})}, "[12] []"},
		"a marked orphan and its child":    {launch, []entry{row(early, 0, 11, with(ours)), row(late, 11, 12, traits{})}, "[11 12] []"},
		"an orphan with only the limit":    {launch, []entry{row(late, 0, 12, traits{number: ours.number()})}, "[12] []"},
		"a session whose leader lives":     {launch, []entry{row(leader, 0, 10, traits{hidden: true}), row(late, 0, 10, traits{hidden: true})}, "[10 12] []"},
		"a session with an early member":   {launch, []entry{row(early, 0, 10, traits{}), row(late, 0, 10, traits{})}, "[11 12] []"},
		"a session seen a moment ago":      {watched, []entry{row(late, 0, 10, traits{hidden: true})}, "[12] []"},
		"a session that may be another's":  {launch, []entry{row(late, 0, 10, traits{})}, "[] [12]"},
		"a session that is another's":      {watched, []entry{row(at(10, 2*time.Hour), 0, 10, traits{}), row(late, 10, 10, traits{})}, "[] []"},
		"a session known by its id alone":  {pidOnly, []entry{row(at(10, time.Second), 0, 10, traits{})}, "[] [10 6]"},
		"a session of an earlier boot":     {rebooted, []entry{row(early, 0, 10, traits{})}, "[] []"},
		"a hidden orphan of a new session": {watched, []entry{row(late, 0, 11, traits{hidden: true})}, "[] [12]"},
	} {
		table := slices.Concat(c.rows, bystanders)
		var members, suspects []int
		for _, id := range c.family.membersIn(table) {
			members = append(members, id.PID-far)
		}
		for _, pid := range c.family.suspectsIn(table) {
			suspects = append(suspects, pid-far)
		}
		if got := fmt.Sprint(members, suspects); got != c.want {
			t.Errorf("%s: members and suspects are %s, want %s", name, got, c.want)
		}
	}
}
