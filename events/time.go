package events

import "time"

// Time is an instant that is written in UTC with exactly three decimals, as
// JavaScript clients expect and so that times sort as text.
type Time struct{ time.Time }

// At returns t at the precision that survives a trip through JSON.
func At(t time.Time) Time { return Time{t.UTC().Truncate(time.Millisecond)} }

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	const layout = `"2006-01-02T15:04:05.000Z"`
	return t.UTC().AppendFormat(make([]byte, 0, len(layout)), layout), nil
}
