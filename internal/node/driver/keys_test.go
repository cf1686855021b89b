package driver

import (
	"strings"
	"testing"
)

func TestKeys(t *testing.T) {
	keys, err := Keys{"Y", "-", "Enter", "ctrl+c", "Ctrl-U", "C-d", "alt+b", "up", "shift+tab", "é"}.Encode(true)
	if got, want := strings.Join(keys, "|"), "Y|-|\r|\x03|\x15|\x04|\x1bb|\x1bOA|\x1b[Z|é"; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	for _, name := range []string{"", "yes", "ctrl+", "ctrl+1", "alt+", "ctrl+enter"} {
		if (Keys{"a", name}).Validate() == nil {
			t.Errorf("%q is taken for a key", name)
		}
	}
}
