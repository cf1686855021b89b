package retention_test

import (
	"testing"

	"github.com/muster/muster/internal/server/retention"
)

func TestKeyframesGoWithTheEventsThatFollowThem(t *testing.T) {
	w := newAging(t)
	drop := func(slack uint64) (left uint64) {
		w.must(retention.DropKeyframes(t.Context(), w.Writer(), slack))
		left, err := w.Writer().Store().KeyframeBytes(2) // A log's first event always has one.
		w.must(err)
		return left
	}
	if drop(0) == 0 {
		t.Error("a keyframe of the kept log was dropped")
	}
	w.trimAll()
	if drop(1<<20) == 0 {
		t.Error("an event was spent on a small keyframe")
	}
	if left := drop(0); left != 0 {
		t.Errorf("%d bytes of keyframes outlive their events", left)
	}
}
