package chaos_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// never is the end of a step whose outcome no caller saw.
const never = time.Duration(math.MaxInt64)

// step is something that happened to a name at one instant between from and to.
type step struct {
	name string
	kind stepKind
	// spawn is the id of the invocation whose agent the step is about.
	spawn    string
	from, to time.Duration
}

type stepKind string

const (
	claimed  stepKind = "claimed"  // a spawn was accepted
	taken    stepKind = "taken"    // a spawn was refused, as the name is held
	listed   stepKind = "listed"   // a read found the agent, or its spawn completed
	unlisted stepKind = "unlisted" // a read found no agent
	bound    stepKind = "bound"    // a release by name was accepted, for this spawn
	vacant   stepKind = "vacant"   // a release was refused, as there is no such agent
	freed    stepKind = "freed"    // the agent left, or its spawn failed without one
)

// holder is the whole state of a name. A spawn holds it for a while before its agent is listed.
type holder struct {
	spawn  string
	listed bool
}

func (h holder) after(s step) (legal bool, _ holder) {
	switch s.kind {
	case claimed:
		return h.spawn == "", holder{spawn: s.spawn}
	case taken:
		return h.spawn != "", h
	case listed:
		return h.spawn != "" && h.spawn == s.spawn, holder{spawn: s.spawn, listed: true}
	case unlisted:
		return !h.listed, h
	case bound: // releasing a free name repeats the proof for its last holder
		return h.spawn == "" || h.spawn == s.spawn, h
	case vacant:
		return h.spawn == "", h
	case freed:
		return h.spawn == s.spawn, holder{}
	}
	return false, h
}

var nameModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		byName := map[string][]porcupine.Operation{}
		for _, op := range history {
			name := op.Input.(step).name
			byName[name] = append(byName[name], op)
		}
		for _, part := range byName {
			parts = append(parts, part)
		}
		return parts
	},
	Init:              func() any { return holder{} },
	Step:              func(state, input, _ any) (bool, any) { return state.(holder).after(input.(step)) },
	DescribeOperation: func(input, _ any) string { return fmt.Sprint(input) },
}

func operations(steps []step) []porcupine.Operation {
	ops := make([]porcupine.Operation, len(steps))
	for i, s := range steps {
		ops[i] = porcupine.Operation{Input: s, Call: int64(s.from), Return: int64(s.to)}
	}
	return ops
}

func TestTheModelTellsGoodHistoriesFromBad(t *testing.T) {
	t.Parallel()
	at := func(from, to time.Duration, kind stepKind, spawn string) step {
		return step{"ash", kind, spawn, from, to}
	}
	for name, c := range map[string]struct {
		legal bool
		then  []step
	}{
		"a name is used again":                {true, []step{at(5, 6, freed, "a"), at(7, 8, claimed, "b"), at(9, 10, unlisted, "")}},
		"an unknown release lands late":       {true, []step{at(5, never, freed, "a"), at(7, 8, listed, "a"), at(9, 10, unlisted, "")}},
		"two spawns hold a name":              {false, []step{at(5, 6, claimed, "b")}},
		"an agent vanishes":                   {false, []step{at(5, 6, unlisted, "")}},
		"a read is stale":                     {false, []step{at(5, 6, freed, "a"), at(7, 8, listed, "a")}},
		"a refusal is stale":                  {false, []step{at(5, 6, freed, "a"), at(7, 8, taken, "")}},
		"an agent comes back":                 {false, []step{at(5, never, freed, "a"), at(7, 8, unlisted, ""), at(9, 10, listed, "a")}},
		"a release misses the name's holder":  {false, []step{at(5, 6, bound, "b")}},
		"a release finds no agent, but it is": {false, []step{at(5, 6, vacant, "")}},
	} {
		steps := append([]step{at(1, 2, claimed, "a"), at(3, 4, listed, "a")}, c.then...)
		if got := porcupine.CheckOperations(nameModel, operations(steps)); got != c.legal {
			t.Errorf("%s: linearizable is %t", name, got)
		}
	}
}
