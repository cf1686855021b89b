package retention

import (
	"context"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/workspace"
)

// keyframeSlack is how many bytes of useless keyframes may gather before an event is spent on dropping them.
const keyframeSlack = 4 << 20

// DropKeyframes removes the keyframes that the log no longer reaches, if they take more than `slack` bytes.
// Forgetting does that too, but a fleet whose agents never end has nothing to forget, and would grow for ever.
func DropKeyframes(ctx context.Context, w *workspace.Workspace, slack uint64) error {
	first, err := w.Log().First(ctx)
	if err != nil {
		return err
	}
	// A keyframe from just before the first event can still be replayed from.
	useless, err := w.Store().KeyframeBytes(first - 1)
	if err == nil && useless > slack {
		_, err = w.Do(ctx, decide.Forget{{Before: first - 1}}, events.Cause{})
	}
	return err
}
