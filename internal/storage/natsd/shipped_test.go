package natsd

import (
	"os"
	"regexp"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// Left to itself, NATS refuses writes once it has used three quarters of the space that was free at its start.
func TestTheShippedClusterHasNoHiddenLimitOnItsStore(t *testing.T) {
	text, err := os.ReadFile("../../../deploy/nats/cluster.conf")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("NATS_STORE", t.TempDir())
	var options server.Options
	if err := options.ProcessConfigString(string(regexp.MustCompile(`(?s)jetstream \{.*?\n\}`).Find(text))); err != nil || options.JetStreamMaxStore < 1<<49 {
		t.Errorf("the limit is %d bytes (%v)", options.JetStreamMaxStore, err)
	}
}
