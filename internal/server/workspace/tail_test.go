package workspace

import (
	"strings"
	"testing"

	"github.com/muster/muster/events"
)

func TestLargeEventsMakeAShortTail(t *testing.T) {
	const messages, bytes = 600, 512 << 10
	recent, text := newTail(), strings.Repeat("x", bytes)
	for sequence := range uint64(messages) {
		recent.advance([]events.Event{{Sequence: sequence + 1, Data: &events.DMSent{Text: text}}})
		if kept := len(recent.recent) * bytes >> 20; kept > 64+1 {
			t.Fatalf("%d MiB are kept", kept)
		}
	}
	if last := recent.recent[len(recent.recent)-1].Sequence; last != messages {
		t.Errorf("the tail ends at %d", last)
	}
}
