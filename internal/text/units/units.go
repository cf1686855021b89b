// Package units reads durations and sizes as people type them in flags and files.
package units

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration reads a duration that has its unit. Whole days of 24 hours may come first, as in "7d" or "1d12h".
func Duration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	if number, rest, hasDays := strings.Cut(s, "d"); hasDays {
		if days, err := strconv.ParseUint(number, 10, 32); err == nil {
			s = strconv.FormatUint(24*days, 10) + "h" + rest
		}
	}
	d, err := time.ParseDuration(s)
	if err != nil || d < 0 {
		return 0, errors.New("want a duration with its unit, such as 500ms, 30s, 2h or 7d")
	}
	return d, nil
}

// Millis is Duration in milliseconds. It rounds up, because 0 often means the default.
func Millis(s string) (int64, error) {
	d, err := Duration(s)
	if err != nil {
		return 0, err
	}
	ms := d.Milliseconds()
	if d%time.Millisecond != 0 {
		ms++
	}
	return ms, nil
}

// Megabytes reads a size in MiB. A bare number is MiB too.
func Megabytes(s string) (int64, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	number := strings.TrimRight(s, "mgtib")
	units := map[string]float64{"": 1, "m": 1, "mb": 1, "mi": 1, "mib": 1, "g": 1 << 10, "gb": 1 << 10, "gi": 1 << 10, "gib": 1 << 10}
	unit, known := units[s[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := n >= 0 && n < 1<<40; err != nil || !known || !inRange {
		return 0, errors.New("want a size such as 512M or 4G")
	}
	return int64(math.Ceil(n * unit)), nil
}
