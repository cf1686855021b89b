// Package since reads a time in the past as people type it: an age, a date, a time of day or a full time.
package since

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

var errForm = errors.New("want an age such as 2h or 7d, a date and time such as \"2030-01-31 09:00\", or RFC 3339 such as 2030-01-31T09:00:00Z")

// Parse reads an age such as "7d" or "90 minutes ago", or a date, a time of day or both. One that names no zone
// is in the zone of now.
func Parse(text string, now time.Time) (time.Time, error) { return parse(text, now, now.Location()) }

// Moment is like [Parse], but takes a bare number as a sequence. `zone` is for a time that names none. If it is
// nil, such a time is refused.
func Moment(text string, now time.Time, zone *time.Location) (api.Moment, error) {
	switch sequence, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63); {
	case errors.Is(err, strconv.ErrSyntax):
		t, err := parse(text, now, zone)
		if errors.Is(err, errForm) {
			err = fmt.Errorf("%w, or a sequence", err)
		} else if err == nil && t.UTC().Year() < 1970 {
			err = errors.New("it is before any log began")
		}
		return api.Moment{Time: events.At(t)}, err
	case err != nil || sequence == 0:
		return api.Moment{}, errors.New("a bare number is a sequence, which counts events from 1: for an age, add a unit, as in 2h")
	default:
		return api.Moment{Sequence: sequence}, nil
	}
}

func parse(text string, now time.Time, zone *time.Location) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if !strings.Contains(text, ":") && !strings.Contains(text, "-") {
		return parseAge(text, now)
	}
	// Each form is brought to "DATE TIME" or "DATE TIME ZONE".
	text = strings.ToUpper(text)
	if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == 'T' {
		text = strings.Replace(text, "T", " ", 1)
	}
	for _, clock := range []string{"15:04:05", "15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"} {
			// A "+" that was not escaped in a URL arrives as a space.
			for _, given := range []string{text, plusForLastSpace(text)} {
				if t, err := time.Parse(time.DateOnly+" "+clock+offset, given); err == nil {
					return t, nil
				}
			}
		}
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly, time.TimeOnly, "15:04"} {
		wall, err := time.Parse(layout, text)
		switch {
		case err != nil:
			continue
		case zone == nil:
			return time.Time{}, errors.New("it names no zone, and the server cannot know yours: add Z or an offset such as +01:00")
		case layout == time.DateOnly:
			return time.ParseInLocation(layout, text, zone)
		case !strings.HasPrefix(layout, time.DateOnly):
			year, month, day := now.In(zone).Date()
			wall = wall.AddDate(year, int(month)-1, day-1)
		}
		return inZone(wall, zone)
	}
	return time.Time{}, errForm
}

func plusForLastSpace(text string) string {
	if i := strings.LastIndex(text, " "); i > len(time.DateOnly) {
		return text[:i] + "+" + text[i+1:]
	}
	return text
}

// inZone returns the instant at which a zone's clocks showed a time, which is given as if it were UTC. Package time
// would pick one silently where the clocks were changed.
func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && !slices.ContainsFunc(found, t.Equal) {
			found = append(found, t)
		}
	}
	switch len(found) {
	case 0:
		return time.Time{}, errors.New("that time never came here, as the clocks went forward over it")
	case 1:
		return found[0], nil
	}
	return time.Time{}, fmt.Errorf("that time came twice here, as the clocks went back: give %s or %s", found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
}
