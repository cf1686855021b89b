package events

import "time"

// Time is an instant that is written in UTC with exactly three decimals, as
// JavaScript clients expect and so that times sort as text.
type Time struct{ time.Time }

// The instants with a four-digit year. A zone's offset can put a time that was
// valid as typed just outside them, and an event that held it would not decode.
var (
	earliest = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
)

// At returns t at the precision, and in the range, that survive a trip through JSON.
func At(t time.Time) Time {
	switch {
	case t.Before(earliest):
		t = earliest
	case t.After(latest):
		t = latest
	}
	return Time{t.UTC().Truncate(time.Millisecond)}
}

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	const layout = `"2006-01-02T15:04:05.000Z"`
	return At(t.Time).AppendFormat(make([]byte, 0, len(layout)), layout), nil
}
