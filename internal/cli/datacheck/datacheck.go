// Package datacheck checks the data directory of a stopped server: each log
// against the promises, and the stored read models against a fresh fold.
//
// It works on a temporary copy. NATS and Pebble both repair what they open, and
// NATS does so by cutting a damaged log short, which would destroy the evidence.
package datacheck

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsd"
	"github.com/muster/muster/internal/verify"
)

// Run reports on every workspace in a data directory, oldest first.
func Run(ctx context.Context, data string, grace time.Duration) ([]verify.Report, error) {
	scratch, err := os.MkdirTemp("", "muster-verify-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if err := copyData(data, scratch); err != nil {
		return nil, err
	}
	nats, err := natsd.Start(natsd.Options{Dir: filepath.Join(scratch, server.LogDir), Log: zerolog.Nop()})
	if err != nil {
		return nil, err
	}
	defer nats.Close()
	// Opening the list would make an empty one, and nothing would be checked.
	if _, err := nats.JetStream().Stream(ctx, directory.StreamName); err != nil {
		return nil, fault.New(fault.LogDamaged, "%s holds no list of workspaces: %v", data, err)
	}
	list, err := directory.Open(ctx, nats.JetStream(), 1)
	if err != nil {
		return nil, err
	}
	entries, err := list.All(ctx)
	if err != nil {
		return nil, err
	}
	reports := make([]verify.Report, len(entries))
	for i, entry := range entries {
		if reports[i], err = check(ctx, nats.JetStream(), entry, scratch, grace); err != nil {
			return nil, fmt.Errorf("workspace %s: %w", entry.Name, err)
		}
	}
	return reports, nil
}

func copyData(data, scratch string) error {
	hold, err := natsd.Hold(filepath.Join(data, server.LogDir))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.InvalidRequest, "%s has no %s directory: --data takes that of a server with embedded NATS", data, server.LogDir)
	} else if err != nil {
		return fmt.Errorf("%w: stop it, or leave out --data to check through its API", err)
	}
	defer hold.Close()
	for _, part := range []string{server.LogDir, server.ProjectionsDir} {
		if _, err := os.Stat(filepath.Join(data, part)); errors.Is(err, fs.ErrNotExist) {
			continue // read models may be deleted
		}
		if err := os.CopyFS(filepath.Join(scratch, part), os.DirFS(filepath.Join(data, part))); err != nil {
			return fmt.Errorf("copying %s to work on (TMPDIR says where to): %w", part, err)
		}
	}
	return nil
}

func check(ctx context.Context, js jetstream.JetStream, entry directory.Entry, scratch string, grace time.Duration) (verify.Report, error) {
	models, err := openModels(filepath.Join(scratch, server.ProjectionsDir, entry.ID), filepath.Join(scratch, "fresh", entry.ID))
	if err != nil {
		return verify.Report{}, err
	}
	defer models.close()

	checker := verify.New(grace)
	var logID string
	first := uint64(1)
	log, err := journal.Open(ctx, js, entry.ID)
	if err == nil {
		first, err = log.First(ctx)
	}
	if err == nil && first > 1 {
		checker, logID = verify.NewTrimmed(first), entry.LogID
		err = models.startAtSnapshot(ctx, log)
	}
	if err == nil {
		err = log.Replay(ctx, first-1, func(commit []events.Event) error {
			if logID == "" {
				logID = commit[0].ID
			}
			for _, e := range commit {
				checker.Add(e)
			}
			models.fold(commit)
			return nil
		})
	}
	if err == nil {
		err = log.Holds(ctx, server.Marks(scratch, entry.ID).Read()...)
	}
	report := checker.End(time.Time{})
	report.Workspace, report.Name = entry.ID, entry.Name
	switch {
	case errors.Is(err, fault.LogDamaged):
		report.Add(verify.Finding{Severity: verify.Violation, Check: verify.Contiguous, Sequence: report.Sequence + 1, Message: fault.From(err).Message})
		return report, nil
	case err != nil:
		return report, err
	case logID != entry.LogID:
		message := fmt.Sprintf("the workspace was made with the log %s, and this log is %q", entry.LogID, logID)
		report.Add(verify.Finding{Severity: verify.Violation, Check: verify.OneWorkspace, Sequence: 1, Message: message})
	}
	models.compare(&report)
	return report, nil
}
