// Package since reads the start of a period that runs until now.
package since

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// Parse reads an age such as "7d", "2w" or "90m", a date, or an RFC 3339 time. A date begins in the zone of now.
func Parse(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if t, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return t, nil
	}
	// A "+" that was not escaped in a URL arrives as a space.
	if t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")); err == nil {
		return t, nil
	}
	text = strings.ToLower(text)
	for unit, days := range map[string]int{"d": 1, "w": 7} {
		if number, ok := strings.CutSuffix(text, unit); ok {
			if n, err := strconv.ParseUint(number, 10, 16); err == nil {
				return now.AddDate(0, 0, -int(n)*days), nil
			}
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	return time.Time{}, errors.New("want an age such as 7d or 12h, a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z")
}
