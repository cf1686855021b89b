package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/internal/node/proc"
)

// enterWorktree makes and sets up the agent's worktree, if it has one. That may take
// minutes, so a stop interrupts it. After an error, none of its processes is left.
func (s *shim) enterWorktree() error {
	if s.spec.Worktree == nil {
		return nil
	}
	ctx, interrupt := context.WithCancel(context.Background())
	defer interrupt()
	s.spec.Env = append(s.spec.Env, "MUSTER_REPO="+s.spec.Worktree.Repo, "MUSTER_WORKTREE="+s.spec.Worktree.Dir)
	began, done := time.Now(), make(chan error, 1)
	var tooLate <-chan time.Time
	if s.spec.ReadyMs > 0 {
		tooLate = time.After(time.Duration(s.spec.ReadyMs) * time.Millisecond)
	}
	go func() { done <- s.prepareWorktree(ctx) }()

	var err error
	select {
	case err = <-done:
		done = nil
	case <-s.stops:
		err = errors.New("the agent was stopped while this was being prepared")
	case <-tooLate:
		err = fmt.Errorf("it was not ready after %s, near the spawn's deadline", time.Since(began).Round(time.Second))
	}
	if err == nil {
		if s.spec.ReadyMs > 0 { // The spawn's deadline has run on meanwhile.
			s.spec.ReadyMs = max(1, s.spec.ReadyMs-time.Since(began).Milliseconds())
		}
		return nil
	}
	if interrupt(); done != nil {
		<-done //nolint:errcheck // It was interrupted, so its error says nothing new.
	}
	grace, cancel := context.WithTimeout(context.Background(), SweepGraceMs*time.Millisecond)
	defer cancel()
	survivors := proc.Family{Parent: s.state.Shim, Mark: proc.Mark(s.spec.Mark)}.Stop(grace)
	s.update(func(st *State) { st.Survivors = survivors })
	return fmt.Errorf("worktree %s: %w", s.spec.Worktree.Name, err)
}

func (s *shim) prepareWorktree(ctx context.Context) error {
	tree := *s.spec.Worktree
	tree.Env = append(tree.Env, s.spec.Mark) // If the shim is killed, the daemon finds git and setup by it.
	mark, err := tree.Make(ctx)
	if err != nil {
		return err
	}
	s.update(func(st *State) { st.Worktree, st.WorktreeMark = tree.Dir, mark })
	if err := tree.SetUp(ctx, logWriter(s.record)); err != nil {
		return err
	}
	// Check the folder now, because starting a process in a missing one gives an error that blames the program.
	_, err = os.Stat(s.spec.Cwd)
	return err
}
