package datacheck

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/projections"
)

// models are a workspace's stored read models, and a fresh fold up to their checkpoint.
type models struct {
	stored, fresh *projections.Store
	state         *projections.State
	// problem is why the two cannot be compared.
	problem error
}

func openModels(storedDir, freshDir string) (m *models, err error) {
	m = new(models)
	if m.fresh, err = projections.Open(projections.Options{Dir: freshDir}); err != nil {
		return nil, err
	}
	if m.state, err = projections.Load(m.fresh); err != nil {
		return nil, errors.Join(err, m.fresh.Close())
	}
	m.stored, m.problem = projections.Open(projections.Options{Dir: storedDir})
	return m, nil
}

func (m *models) close() {
	m.fresh.Close()
	if m.stored != nil {
		m.stored.Close()
	}
}

// startAtSnapshot is for a log that has been trimmed.
func (m *models) startAtSnapshot(ctx context.Context, log *journal.Log) (err error) {
	if err := workspace.LoadSnapshot(ctx, log, m.fresh); err != nil {
		return err
	}
	m.state, err = projections.Load(m.fresh)
	return err
}

// fold takes the log's next commit. After a crash the stored models may end before the log does.
func (m *models) fold(commit []events.Event) {
	if m.problem == nil && commit[0].Sequence > m.state.Head().Sequence && commit[0].Sequence <= m.stored.Checkpoint().Sequence {
		m.problem = m.state.Replay(commit)
	}
}

func (m *models) compare(report *verify.Report) {
	differs := func(format string, args ...any) {
		report.Add(verify.Finding{Severity: verify.Violation, Check: verify.ReadModels, Sequence: m.state.Head().Sequence, Message: fmt.Sprintf(format, args...)})
	}
	switch {
	case m.problem != nil:
	case m.stored.Checkpoint().Sequence < m.state.Head().Sequence:
		report.Unchecked = append(report.Unchecked, "the read models, which are older than the snapshot")
	case m.stored.Checkpoint() != m.state.Head():
		differs("the read models reflect event %s, which the log does not hold", m.stored.Checkpoint())
	case m.state.Head().Sequence > 0:
		if m.problem = m.state.Flush(); m.problem == nil {
			report.Compared, m.problem = m.diff(differs)
		}
	}
	if m.problem != nil {
		differs("%v", m.problem)
	}
}

// diff walks both stores in key order, and returns the number of keys.
func (m *models) diff(differs func(format string, args ...any)) (keys int, err error) {
	var freshErr error
	next, stop := iter.Pull2(func(yield func(key, value []byte) bool) {
		_, freshErr = m.fresh.Dump(func(key, value []byte) error {
			if !yield(key, value) {
				return errors.New("the comparison was cut short")
			}
			return nil
		})
	})
	defer stop()

	// Only keys are shown: a row may hold a caller's text.
	want, wantValue, more := next()
	missingBefore := func(key []byte) {
		for ; more && (key == nil || bytes.Compare(want, key) < 0); want, wantValue, more = next() {
			differs("the row %q is missing", want)
		}
	}
	_, err = m.stored.Dump(func(key, value []byte) error {
		keys++
		if missingBefore(key); !more || !bytes.Equal(key, want) {
			differs("the row %q is not in the log", key)
			return nil
		}
		if !bytes.Equal(value, wantValue) {
			differs("the row %q differs from the log's", key)
		}
		want, wantValue, more = next()
		return nil
	})
	if err != nil {
		return keys, err
	}
	missingBefore(nil)
	return keys, freshErr
}
