package spec

import (
	"encoding/json"
	"math"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/input"
)

// The highest limits that can be asked for: a year, and 16 TiB.
const (
	maxLimitMs = 365 * 24 * 60 * 60 * 1000
	maxLimitMB = 16 << 20
)

// decodeLimit accepts any number, because programs compute limits and send 1500.0 or 1e3. It rounds away from
// zero, so that a small fraction does not become 0, which means no limit.
func decodeLimit(raw json.RawMessage) (int64, bool) {
	const exact = 1 << 53 // Beyond this a float64 skips whole numbers.
	n, ok := input.As[float64](raw)
	return int64(math.Copysign(min(math.Ceil(math.Abs(n)), exact), n)), ok
}

func checkLimit(field string, value, highest int64) *fault.Error {
	if value < 0 || value > highest {
		return invalid("%s is %d, and must be from 0 (none) to %d", field, value, highest)
	}
	return nil
}
