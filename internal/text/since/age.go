package since

import (
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	day = 24 * time.Hour
	// maxAge is well inside what a Duration holds.
	maxAge = 200 * 365 * day
)

// units are by the names that people give them. All but the shortest may also end in an "s".
var units = map[string]time.Duration{
	"ms": time.Millisecond,
	"s":  time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day,
	"w": 7 * day, "week": 7 * day,
}

// parseAge reads "now", or numbers with units such as "1d12h" or "2 hours ago". A day is 24 hours.
func parseAge(text string, now time.Time) (time.Time, error) {
	if strings.EqualFold(text, "now") {
		return now, nil
	}
	if strings.HasSuffix(text, "M") && len(text) > 1 && unicode.IsDigit(rune(text[len(text)-2])) {
		return time.Time{}, errors.New("a capital M could be months or minutes: use m for minutes, or d for days")
	}
	if strings.Contains(text, "+") {
		return time.Time{}, errors.New("an age counts back from now, and takes no sign")
	}
	text = strings.TrimSuffix(strings.ToLower(text), " ago")
	numbers := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || r == ' ' })
	names := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	if len(numbers) == 0 || len(numbers) != len(names) {
		return time.Time{}, errForm
	}
	var age float64
	rest := strings.ReplaceAll(text, " ", "")
	for i, name := range names {
		unit, known := units[name]
		if !known && len(name) > len("ms") {
			unit, known = units[strings.TrimSuffix(name, "s")]
		}
		n, err := strconv.ParseFloat(numbers[i], 64)
		var inOrder bool
		if rest, inOrder = strings.CutPrefix(rest, numbers[i]+name); !known || err != nil || !inOrder {
			return time.Time{}, errForm
		}
		age += n * float64(unit)
	}
	if age > float64(maxAge) {
		return time.Time{}, errors.New("an age is at most 200 years")
	}
	return now.Add(-time.Duration(age)), nil
}
