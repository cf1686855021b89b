package backup

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"regexp"
	"slices"
	"sync"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

// maxLineBytes is twice the largest event that a log takes.
const maxLineBytes = 16 << 20

// A workspace's id and an event's type become parts of NATS subjects, and the id the name of a directory.
var (
	idForm   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^ws_\w{1,64}$`) })
	typeForm = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
)

// Check reads a whole backup, and fails unless it is sound and of a format that this release reads.
func Check(from io.Reader) (Summary, error) {
	return read(from, func(*reader, *workspace) error { return nil })
}

// read calls `each` for every workspace. `each` may read the workspace's snapshot, and then its events. Whatever
// it leaves unread is read afterwards, so that the whole file is checked.
func read(from io.Reader, each func(*reader, *workspace) error) (Summary, error) {
	r, err := newReader(from)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Header: *r.line.Backup, Workspaces: []Extent{}}
	for err = r.advance(); err == nil && r.line.Workspace != nil; {
		w := r.line.Workspace
		if slices.ContainsFunc(summary.Workspaces, func(e Extent) bool { return e.ID == w.ID || e.Name == w.Name }) {
			return summary, r.damaged("the workspace is there twice")
		}
		summary.Workspaces = append(summary.Workspaces, w.Extent)
		if err = r.enter(w); err == nil {
			err = each(r, w)
		}
		if err == nil {
			err = r.events(func(events.Event, []byte) error { return nil })
		}
	}
	switch {
	case err != nil:
		return summary, err
	case r.line.End == nil:
		return summary, r.damaged("it is out of place")
	case r.line.End.SHA256 != hex.EncodeToString(r.sum.Sum(nil)):
		return summary, r.damaged("the checksum is not that of the lines before it")
	case r.lines.Scan() || r.lines.Err() != nil:
		return summary, r.damaged("the file does not end properly after it")
	}
	summary.SHA256 = r.line.End.SHA256
	return summary, nil
}

// reader is at one line of a backup.
type reader struct {
	lines  *bufio.Scanner
	sum    hash.Hash
	number int
	line   line

	in *workspace
	// next is the sequence that the next event must have. commitEnd is where the previous event's commit ends.
	next, commitEnd uint64
}

func newReader(from io.Reader) (*reader, error) {
	unpacked, err := gzip.NewReader(from)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "this is not a muster backup, or it has been unpacked: %v", err)
	}
	r := &reader{lines: bufio.NewScanner(unpacked), sum: sha256.New()}
	r.lines.Buffer(nil, maxLineBytes)
	// A later format may change anything except where its number is, so check the number before any decoding
	// error.
	switch err := r.advance(); {
	case r.line.Backup != nil && r.line.Backup.Format > format:
		return nil, fault.New(fault.NotSupported, "the backup has format %d, and this muster reads up to %d: upgrade it", r.line.Backup.Format, format)
	case err != nil:
		return nil, err
	case r.line.Backup == nil || r.line.Backup.Format < 1 || r.line.Backup.SealCheck == "":
		return nil, fault.New(fault.InvalidRequest, "this is not a muster backup: it has no header")
	}
	return r, nil
}

func (r *reader) advance() error {
	r.number, r.line = r.number+1, line{}
	if !r.lines.Scan() {
		if err := r.lines.Err(); err != nil {
			return r.damaged("%v", err)
		}
		return r.damaged("the file is cut short")
	}
	if err := json.Unmarshal(r.lines.Bytes(), &r.line); err != nil {
		if r.lines.Err() != nil {
			err = r.lines.Err() // which is why the line is not whole
		}
		return r.damaged("%v", err)
	}
	if r.line.Error != nil {
		return r.line.Error
	}
	if r.line.End == nil {
		r.sum.Write(r.lines.Bytes())
		r.sum.Write([]byte("\n"))
	}
	return nil
}

func (r *reader) damaged(format string, args ...any) error {
	return fault.New(fault.InvalidRequest, "the backup is damaged at line %d: "+format, append([]any{r.number}, args...)...)
}

func (r *reader) enter(w *workspace) error {
	r.in, r.next, r.commitEnd = w, w.First, 0
	if !idForm().MatchString(w.ID) || w.Name == "" || w.LogID == "" || w.First == 0 || w.Last < w.First {
		return r.damaged("the workspace lacks an id, a name or events")
	}
	if w.Snapshot == nil && w.First > 1 || w.Snapshot != nil && (w.Snapshot.At.Sequence < w.First || w.Snapshot.At.Sequence > w.Last) {
		return r.damaged("no snapshot joins the events from %d to %d", w.First, w.Last)
	}
	if w.Snapshot != nil {
		if err := projections.CheckFormat(w.Snapshot.Rows); err != nil {
			return err
		}
	}
	if err := r.advance(); err != nil {
		return err
	}
	if (w.Snapshot == nil) != (r.line.Snapshot == nil) {
		return r.damaged("a snapshot is missing or out of place")
	}
	return nil
}

// snapshot copies what is left of the workspace's snapshot.
func (r *reader) snapshot(to io.Writer) error {
	for r.line.Snapshot != nil {
		if _, err := to.Write(r.line.Snapshot); err != nil {
			return err
		}
		if err := r.advance(); err != nil {
			return err
		}
	}
	return nil
}

// events hands over what is left of the workspace's events.
func (r *reader) events(each func(e events.Event, stored []byte) error) error {
	if err := r.snapshot(io.Discard); err != nil {
		return err
	}
	for r.next <= r.in.Last {
		e, err := r.event()
		if err == nil {
			err = each(e, r.line.Event)
		}
		if err == nil {
			err = r.advance()
		}
		if err != nil {
			return err
		}
		r.next, r.commitEnd = r.next+1, e.CommitEnd
	}
	return nil
}

func (r *reader) event() (e events.Event, _ error) {
	if err := e.UnmarshalJSON(r.line.Event); err != nil {
		return e, r.damaged("event %d of %s is missing or does not decode", r.next, r.in.ID)
	}
	var logFormat int
	switch d := e.Data.(type) {
	case *events.WorkspaceCreated:
		logFormat = d.Format
	case *events.WriterStarted:
		logFormat = d.Format
	}
	switch snapshot := r.in.Snapshot; {
	case logFormat > events.Format:
		return e, fault.New(fault.NotSupported, "the backup holds a log of format %d, and this muster reads up to %d: upgrade it", logFormat, events.Format)
	case e.Sequence != r.next || e.Workspace != r.in.ID || !typeForm.MatchString(string(e.Type())),
		e.Sequence == 1 && e.ID != r.in.LogID,
		snapshot != nil && e.Sequence == snapshot.At.Sequence && e.ID != snapshot.At.EventID:
		return e, r.damaged("it is not event %d of %s", r.next, r.in.ID)
	case e.CommitEnd < e.Sequence || e.CommitEnd > r.in.Last || r.commitEnd >= e.Sequence && e.CommitEnd != r.commitEnd:
		return e, r.damaged("event %d of %s is not in a whole commit", r.next, r.in.ID)
	}
	return e, nil
}
