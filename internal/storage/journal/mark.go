package journal

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// A log that was cut between two commits looks sound in itself. So its end is also
// written to small files outside the stream, after each commit is stored and before
// anyone is told of it. These marks are not synced: they outlive the process, and
// after a power cut one may be behind the log but is never ahead of it.

const (
	// MarkFile is the name of a mark in its folder.
	MarkFile = "log-end"
	// markBytes is the fixed size of a mark, so that one write replaces all of it.
	markBytes = 96
)

// Marks lists the folders that each hold a mark of the same log's end.
type Marks []string

// Read returns the positions that the marks have. A mark that is missing or damaged proves nothing, and is left out.
func (m Marks) Read() (ends []events.Cursor) {
	for _, dir := range m {
		text, _ := os.ReadFile(filepath.Join(dir, MarkFile))
		position, _, _ := strings.Cut(string(text), " ")
		if end, err := events.ParseCursor(position); err == nil && strings.HasPrefix(string(text), encodeMark(end)) {
			ends = append(ends, end)
		}
	}
	return ends
}

func encodeMark(end events.Cursor) string {
	position := end.String()
	return fmt.Sprintf("%-*s%08x\n", markBytes-9, position, crc32.ChecksumIEEE([]byte(position)))
}

// Marker moves the marks of a log. It belongs to one goroutine at a time. Its zero value has no marks.
type Marker struct{ files []*os.File }

// Open returns a Marker. The marks keep their positions until its first Set.
func (m Marks) Open() (Marker, error) {
	var marker Marker
	for _, dir := range m {
		file, err := os.OpenFile(filepath.Join(dir, MarkFile), os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return Marker{}, errors.Join(err, marker.Close())
		}
		marker.files = append(marker.files, file)
	}
	return marker, nil
}

// Set records that the log has come this far.
func (m Marker) Set(end events.Cursor) error {
	mark := []byte(encodeMark(end))
	for _, file := range m.files {
		if _, err := file.WriteAt(mark, 0); err != nil {
			return fmt.Errorf("marking the end of the log: %w", err)
		}
	}
	return nil
}

// Close closes the marks' files.
func (m Marker) Close() (err error) {
	for _, file := range m.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

// Holds checks that the log still has events which are known to have been committed. It returns [fault.LogDamaged]
// if the log ends before one of them, or has another event in its place.
func (l *Log) Holds(ctx context.Context, committed ...events.Cursor) error {
	for _, c := range committed {
		l.Reached(c.Sequence)
		switch err := l.Check(ctx, c); {
		case IsForeign(err):
			return Lost(l.workspace, c)
		case err != nil && !IsBeforeStart(err):
			return err
		}
	}
	return nil
}

// Lost is the error for a log that no longer has an event which it had stored.
func Lost(workspaceID string, c events.Cursor) error {
	return fault.New(fault.LogDamaged, "%s had stored event %s, which the log does not hold: the log was cut, replaced or restored from an older backup. No agent has been stopped. "+
		"Put the right log back, restore a backup, or accept the loss with 'muster rebuild', after which agents that the log does not know are stopped", workspaceID, c)
}

// IsForeign reports whether [Log.Check] found that a cursor's event is not in the log.
func IsForeign(err error) bool {
	return errors.Is(err, fault.CursorAhead) || errors.Is(err, fault.CursorMismatch)
}
