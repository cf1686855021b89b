package verify_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/verify"
)

func TestATrimmedLogIsCheckedForWhatItShowsByItself(t *testing.T) {
	c := verify.NewTrimmed(10)
	for _, seq := range []uint64{10, 11, 13} { // the first exit is of an agent from before the trim
		exit := new(events.AgentExited)
		exit.AgentID = fmt.Sprint("agt_", seq%2)
		c.Add(events.Event{ID: fmt.Sprint(seq), Workspace: "ws_1", Sequence: seq, CommitEnd: seq, Data: exit})
	}
	report := c.End(time.Time{})
	var got []string
	for _, f := range report.Findings {
		got = append(got, fmt.Sprint(f.Check, " ", f.Sequence))
	}
	if want := []string{"contiguous 13", "exits_once 13"}; !slices.Equal(got, want) || len(report.Unchecked) == 0 {
		t.Errorf("found %v and left %v unchecked, want %v", got, report.Unchecked, want)
	}
}
