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
	// Package time writes RFC 3339 several times faster than any other layout, but it drops trailing zeros.
	t = At(t.Time)
	out := t.AppendFormat(append(make([]byte, 0, len(`"2006-01-02T15:04:05.000Z"`)), '"'), time.RFC3339)
	ms := t.Nanosecond() / 1e6
	return append(out[:len(out)-len("Z")], '.', '0'+byte(ms/100), '0'+byte(ms/10%10), '0'+byte(ms%10), 'Z', '"'), nil
}
