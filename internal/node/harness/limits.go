package harness

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/units"
	"github.com/muster/muster/internal/wire"
)

// Never is the Duration that a config writes as "never".
const Never time.Duration = -1

// Duration is a time in a config. It needs a unit: the decoder would take a bare number for nanoseconds.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	value := strings.TrimSpace(string(text))
	if value == "never" {
		d.Duration = Never
	} else if d.Duration, err = units.Duration(value); err != nil {
		return fmt.Errorf(`%q is not a duration such as "30s" or "15m"`, text)
	}
	return nil
}

// Limits are a harness's limits for a spawn that gives none, and the highest that a spawn may ask for.
type Limits struct {
	MaxRun      Duration `toml:"max_run"`
	MaxIdle     Duration `toml:"max_idle"`
	MaxMemoryMB int32    `toml:"max_memory_mb"`

	HighestRun      Duration `toml:"highest_run"`
	HighestIdle     Duration `toml:"highest_idle"`
	HighestMemoryMB int32    `toml:"highest_memory_mb"`
}

// Never is less than a millisecond, so it comes out as no limit.
func limitsOf(run, idle Duration, memoryMB int32) events.Limits {
	return events.Limits{MaxRunMs: run.Milliseconds(), MaxIdleMs: idle.Milliseconds(), MaxMemoryMB: int64(memoryMB)}
}

func (l Limits) defaults() events.Limits { return limitsOf(l.MaxRun, l.MaxIdle, l.MaxMemoryMB) }
func (l Limits) highest() events.Limits {
	return limitsOf(l.HighestRun, l.HighestIdle, l.HighestMemoryMB)
}

func (l Limits) validateLimits() error {
	if l.MaxMemoryMB < 0 || l.HighestMemoryMB < 0 {
		return errors.New("max_memory_mb and highest_memory_mb cannot be negative")
	}
	if what := wire.AboveHighest(l.defaults(), l.highest()); what != "" {
		return fmt.Errorf("it gives %s by default, and that is the highest that it allows", what)
	}
	return nil
}

// LimitsFor returns the limits that an agent gets: each is the spawn's, or else the default, or else the highest.
func (l Limits) LimitsFor(asked events.Limits) events.Limits {
	usual, highest := l.defaults(), l.highest()
	return events.Limits{
		MaxRunMs:    cmp.Or(asked.MaxRunMs, usual.MaxRunMs, highest.MaxRunMs),
		MaxIdleMs:   cmp.Or(asked.MaxIdleMs, usual.MaxIdleMs, highest.MaxIdleMs),
		MaxMemoryMB: cmp.Or(asked.MaxMemoryMB, usual.MaxMemoryMB, highest.MaxMemoryMB),
	}
}
