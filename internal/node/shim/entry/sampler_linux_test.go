package entry

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server/pse"
)

// If a new version of NATS renames its variable, the link to it still builds, and does nothing.
func TestStopSamplerTakesAwayTheFileThatNATSReads(t *testing.T) {
	sample := func() error { return pse.ProcUsage(new(float64), new(int64), new(int64)) }
	if err := sample(); err != nil {
		t.Fatal(err)
	}
	stopSampler()
	if sample() == nil {
		t.Error("NATS can still sample the process")
	}
}
