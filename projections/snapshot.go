package projections

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/portable"
)

// Format is the version of the rows that Export writes.
//
// Once a log is trimmed its snapshot cannot be folded again, so every release
// must import the rows of every earlier one. A snapshot holds rows and no
// indexes: keys and indexes may change freely, and so may a row gain a field
// whose zero value is right for old rows. Any other change needs the table's
// upgrade function to convert the rows of older formats. A table or field that is not
// understood fails the import, and with it the test that opens the backup of format 1.
const Format = format

// exportedRow is one line of a snapshot.
type exportedRow struct {
	Table string          `json:"table"`
	ID    string          `json:"id"`
	Row   json.RawMessage `json:"row"`
}

// importers write a row and its indexes, by the name of its table.
var importers = map[string]func(*batch, exportedRow) error{}

// importBatchBytes bounds the memory of an import.
const importBatchBytes = 1 << 20

// Export writes every row of one consistent view as gzipped lines of JSON, and returns the view's position.
func (s *Store) Export(w io.Writer) (events.Cursor, error) {
	packed := gzip.NewWriter(w)
	lines := json.NewEncoder(packed)
	lines.SetEscapeHTML(false) // JSON that is nested in a row must come back byte for byte.
	at, err := s.Dump(func(key, value []byte) error {
		name, isRow := bytes.CutPrefix(key, []byte("r"))
		if !isRow {
			return nil
		}
		table, id, _ := bytes.Cut(name, []byte{0})
		return lines.Encode(exportedRow{string(table), string(id), value})
	})
	if err != nil {
		return at, err
	}
	return at, packed.Close()
}

// CheckFormat refuses the rows of a later release.
func CheckFormat(rows int) error {
	if rows > Format {
		return fault.New(fault.NotSupported, "the snapshot's rows have format %d, and this muster reads up to %d: upgrade it", rows, Format)
	}
	return nil
}

// Import replaces all that the Store holds with an export that has this position
// and format. No State may be using the Store. After a failure or a crash it counts as empty.
func (s *Store) Import(r io.Reader, at events.Cursor, rows int) error {
	if err := CheckFormat(rows); err != nil {
		return err
	}
	b := &batch{Batch: s.db.NewBatch()}
	defer b.Close()
	// If the import is cut short, this checkpoint of format 0 makes Open drop its rows.
	if err := errors.Join(b.DeleteRange([]byte{0}, []byte{0xff}, nil), b.Set(checkpointKey, []byte(`{"format":0}`), nil)); err != nil {
		return err
	}
	s.startAt(events.Cursor{})
	packed, err := gzip.NewReader(r)
	if err != nil {
		return unreadable(err)
	}
	for lines := json.NewDecoder(packed); ; {
		var row exportedRow
		if err := lines.Decode(&row); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return unreadable(err)
		}
		write := importers[row.Table]
		if write == nil {
			return fault.New(fault.NotSupported, "the snapshot has a table %.40q that this muster does not know: upgrade it", row.Table)
		}
		if err := write(b, row); err != nil {
			return err
		}
		if b.Len() >= importBatchBytes {
			if err := b.Commit(pebble.NoSync); err != nil {
				return err
			}
			b.Reset()
		}
	}
	if err := b.Commit(pebble.NoSync); err != nil {
		return err
	}
	b.Reset() // The old tallies are gone only now that the rows are committed.
	if err := errors.Join(b.writeTallies(s.db), b.Commit(pebble.NoSync)); err != nil {
		return err
	}
	s.principals.Clear() // a read may have cached principals from the old rows until this commit
	return errors.Join(s.Write(&Changes{head: at}), s.flush())
}

func (t *table[R]) importRow(b *batch, in exportedRow) error {
	row := new(R)
	text, _ := portable.JSON(in.Row) // the same clean-up that events get when read from the log
	fields := json.NewDecoder(bytes.NewReader(text))
	fields.DisallowUnknownFields()
	if err := fields.Decode(row); err != nil {
		return fault.New(fault.NotSupported, "the snapshot's %s %.80q is not one that this muster reads (%v): upgrade it", t.name, in.ID, err)
	}
	if t.upgrade != nil {
		t.upgrade(row)
	}
	(&rowChange[R]{table: t, id: in.ID, row: row}).write(b)
	return b.err
}

// unreadable wraps an error met while reading an export. A failure to fetch it keeps its code. Any other error
// means that its bytes are damaged.
func unreadable(err error) error {
	if _, typed := errors.AsType[*fault.Error](err); typed {
		return fmt.Errorf("reading the snapshot: %w", err)
	}
	return fault.New(fault.LogDamaged, "the workspace's snapshot is damaged (%v); restore it from a backup", err)
}
