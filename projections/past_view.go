package projections

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/internal/wire"
)

// pastView lays a moment over a snapshot of the present, for one query. A row is looked for in three places:
//  1. The moment has it, if it was live at the keyframe or changed between that and the moment.
//  2. Otherwise it had ended by the keyframe. If it has changed since, the version of that time was kept.
//  3. Otherwise the present has it as it was.
//
// So a row that the present has forgotten is not in any moment that is still kept.
type pastView struct {
	pebble.Reader
	*moment
	// superseded has the rows of the second kind, by table and id. It is read when first needed.
	superseded map[string]map[string]exportedRow
}

// over returns the view through which a query reads. For a nil moment that is the present.
func (m *moment) over(present pebble.Reader) (pebble.Reader, error) {
	if m == nil {
		return present, nil
	}
	if k, err := keyframes.read(present, padded(m.number)); k == nil {
		return nil, cmp.Or(err, errForgotten())
	}
	return &pastView{Reader: present, moment: m}, nil
}

// pastOf returns the past that db shows, or nil if it shows the present.
func pastOf(db rows) *pastView {
	if n, isNarrowed := db.(narrowed); isNarrowed {
		db = n.Reader
	}
	v, _ := db.(*pastView)
	return v
}

// Get has only the checkpoint. Rows are found by readPast.
func (v *pastView) Get(key []byte) ([]byte, io.Closer, error) {
	if !slices.Equal(key, checkpointKey) {
		return nil, nil, pebble.ErrNotFound
	}
	return wire.JSON(checkpoint{format, v.state.head}), io.NopCloser(nil), nil
}

// supersededIn returns the versions that a table's rows had at the keyframe, where those have been replaced since.
func (v *pastView) supersededIn(table string) (_ map[string]exportedRow, err error) {
	if v.superseded == nil {
		v.superseded = map[string]map[string]exportedRow{}
		var in span
		if v.keyframe.Superseded > 0 {
			in.after = padded(v.keyframe.Superseded - 1)
		}
		err = supersededRows.scan(v.Reader, in, func(_ string, row *exportedRow) bool {
			if v.superseded[row.Table] == nil {
				v.superseded[row.Table] = map[string]exportedRow{}
			}
			if _, hasOlder := v.superseded[row.Table][row.ID]; !hasOlder {
				v.superseded[row.Table][row.ID] = *row
			}
			return true
		})
	}
	return v.superseded[table], err
}

// readPast returns a row as it was at the moment, or nil.
func (t *table[R]) readPast(v *pastView, id string) (*R, error) {
	if entry, held := t.cache(v.state).rows[id]; held {
		return entry.row, nil
	} else if t.past.find != nil {
		return t.past.find(v, id)
	} else if t.past.trail == nil {
		return nil, nil
	}
	row, err := t.read(v.Reader, id)
	if row == nil {
		return nil, err
	}
	superseded, err := v.supersededIn(t.name)
	if old, kept := superseded[id]; kept && err == nil {
		row, err = t.decodeKept(old)
	}
	if err != nil || !t.predates(row, v.keyframe) {
		return nil, err
	}
	return row, nil
}

func (t *table[R]) predates(row *R, k keyframe) bool { return t.past.trail(row)[0] <= k.At.Sequence }

// placed is a row with its position in a span.
type placed[R any] struct {
	position, id string
	row          *R
}

// place returns the position of a row in a span, and whether it is in the span at all.
func (t *table[R]) place(in span, id string, row *R) (_ placed[R], within bool) {
	position, within := id, row != nil && in.prefix == ""
	if in.prefix != "" {
		for _, k := range t.storedKeys(id, row) {
			if position, within = strings.CutPrefix(k, in.prefix); within {
				break
			}
		}
	}
	return placed[R]{position, id, row}, within && (in.before == "" || position < in.before) && (in.after == "" || position >= in.after+"\x01")
}

// scanPast visits the rows of a span as they were at the moment. It merges those that differ from the present's
// into a scan of the present.
func (t *table[R]) scanPast(v *pastView, in span, visit func(id string, row *R) bool) error {
	var differing []placed[R]
	add := func(id string, row *R) {
		if p, within := t.place(in, id, row); within {
			differing = append(differing, p)
		}
	}
	held := t.cache(v.state).rows
	for id, entry := range held {
		add(id, entry.row)
	}
	ended := span{prefix: in.prefix, backward: in.backward, after: in.after}
	if t.past.end != nil {
		ended.before = t.past.end(in.prefix, v.keyframe.At)
	}
	var superseded map[string]exportedRow
	if ended.before != "" {
		var err error
		if superseded, err = v.supersededIn(t.name); err != nil {
			return err
		}
		for id := range superseded {
			if _, isHeld := held[id]; !isHeld {
				row, err := t.readPast(v, id)
				if add(id, row); err != nil {
					return err
				}
			}
		}
	}
	order := func(a, b placed[R]) int {
		if in.backward {
			a, b = b, a
		}
		return strings.Compare(a.position, b.position)
	}
	slices.SortFunc(differing, order)

	var err error
	more := true
	if ended.before != "" {
		ended.before = min(ended.before, cmp.Or(in.before, ended.before))
		err = t.scan(v.Reader, ended, func(id string, row *R) bool {
			_, isHeld := held[id]
			if _, isSuperseded := superseded[id]; isHeld || isSuperseded || !t.predates(row, v.keyframe) {
				return true
			}
			next, _ := t.place(in, id, row)
			for ; more && len(differing) > 0 && order(differing[0], next) < 0; differing = differing[1:] {
				more = visit(differing[0].id, differing[0].row)
			}
			more = more && visit(id, row)
			return more
		})
	}
	for ; more && err == nil && len(differing) > 0; differing = differing[1:] {
		more = visit(differing[0].id, differing[0].row)
	}
	return err
}

// scanPastFor is scanPast for a reader that may not see every row.
func (t *table[R]) scanPastFor(db rows, in span, visit func(id string, row *R) bool) error {
	var sightErr error
	err := t.scanPast(pastOf(db), in, func(id string, row *R) bool {
		if in.backward && predatesReader(db, row) {
			return false
		}
		row, sightErr = shown(db, row)
		return sightErr == nil && (row == nil || visit(id, row))
	})
	return errors.Join(err, sightErr)
}
