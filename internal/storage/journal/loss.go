package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/fault"
)

// This file tells events that were lost from those that were given up on purpose.
// What was given up is noted in the stream's metadata, where every server sees it.
const (
	// startNote is the sequence up to which the log has been trimmed.
	startNote = "muster.start"
	// editionNote has the value of [Log.Edition].
	editionNote = "muster.edition"
)

// Edition changes whenever an operator accepts the log as it is, by a restore or a
// rebuild. A position that was noted in another edition need not be in the log.
func (l *Log) Edition() string { return l.edition }

// Accept declares the log sound as it is. It begins a new edition, and records the present first event as the
// intended start.
func (l *Log) Accept(ctx context.Context) error {
	info, err := l.info(ctx)
	if err != nil {
		return err
	}
	return l.note(ctx, map[string]string{editionNote: rand.Text(), startNote: strconv.FormatUint(info.State.FirstSeq, 10)})
}

func (l *Log) note(ctx context.Context, notes map[string]string) error {
	info, err := l.info(ctx)
	if err != nil {
		return err
	}
	config := info.Config
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	maps.Copy(config.Metadata, notes)
	if _, err := l.js.UpdateStream(ctx, config); err != nil {
		return fmt.Errorf("update the stream of %s: %w", l.workspace, err)
	}
	return nil
}

// First returns the sequence of the oldest event that the log holds. If older ones
// were lost and not trimmed, it returns fault.LogDamaged as well.
func (l *Log) First(ctx context.Context) (uint64, error) {
	info, err := l.info(ctx)
	if err != nil || info.State.FirstSeq <= 1 {
		return 1, err
	}
	snapshot, _, err := l.Snapshot(ctx) // read after the state, so that it covers any trim which the state shows
	intended := snapshot.At.Sequence    // no trim passes the snapshot, and an earlier release wrote no startNote
	if noted, bad := strconv.ParseUint(info.Config.Metadata[startNote], 10, 64); bad == nil {
		intended = min(intended, noted)
	}
	if err == nil && intended < info.State.FirstSeq {
		err = damaged(l.workspace, "sequence %d is missing from its start", max(intended, 1))
	}
	return info.State.FirstSeq, err
}

// Whole returns fault.LogDamaged if NATS knows of events that are missing from the log's start or middle. It reads no event.
func (l *Log) Whole(ctx context.Context) error {
	if _, err := l.First(ctx); err != nil {
		return err
	}
	state, err := l.state(ctx)
	if err == nil && state.NumDeleted > 0 {
		return damaged(l.workspace, "%d of its events between sequences %d and %d are missing", state.NumDeleted, state.FirstSeq, state.LastSeq)
	}
	return err
}

// beforeStartError is fault.CursorTrimmed or fault.LogDamaged, for a position that is before the log's first event.
type beforeStartError struct{ error }

func (e beforeStartError) Unwrap() error { return e.error }

// IsBeforeStart reports whether a read failed because the log now starts later, be it by a trim or by a loss.
func IsBeforeStart(err error) bool {
	_, is := errors.AsType[beforeStartError](err)
	return is
}

func (l *Log) beforeStart(ctx context.Context, state jetstream.StreamState) error {
	switch _, err := l.First(ctx); {
	case err == nil:
		return beforeStartError{fault.New(fault.CursorTrimmed, "events before sequence %d were trimmed; %s", state.FirstSeq, resynchronise)}
	case errors.Is(err, fault.LogDamaged):
		return beforeStartError{err}
	default:
		return err
	}
}
