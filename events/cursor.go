package events

import (
	"strconv"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/muster/muster/fault"
)

// Cursor is a position in a log: just after the event with this sequence. The
// zero Cursor is the start.
//
// A log that was restored or replaced uses sequences again, so a cursor also
// holds the event's id, and the server refuses it if its log disagrees. A
// cursor with no id is taken on trust.
type Cursor struct {
	Sequence uint64
	EventID  string
}

// ParseCursor reads what String wrote, or a bare sequence. "" is the start.
func ParseCursor(s string) (Cursor, error) {
	if s == "" {
		return Cursor{}, nil
	}
	digits, id, checked := strings.Cut(s, "-")
	sequence, err := strconv.ParseUint(digits, 10, 63)
	if err == nil && checked {
		_, err = ulid.ParseStrict(id)
	}
	if err != nil {
		return Cursor{}, fault.New(fault.InvalidCursor, "%.80q is not a cursor: give a sequence, or the \"next\" of an earlier page", s)
	}
	return Cursor{Sequence: sequence, EventID: strings.ToUpper(id)}, nil
}

func (c Cursor) String() string {
	s := strconv.FormatUint(c.Sequence, 10)
	if c.EventID != "" {
		s += "-" + c.EventID
	}
	return s
}

// MarshalText implements encoding.TextMarshaler.
func (c Cursor) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Cursor) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCursor(string(text))
	return err
}
