package clip

import "testing"

func TestACutLeavesWholeCharacters(t *testing.T) {
	for limit, want := range [][2]string{{"", ""}, {"a", "b"}, {"a", "b"}, {"a", "b"}, {"a€", "€b"}, {"a€b", "a€b"}, {"a€b", "a€b"}} {
		if got := [2]string{Head("a€b", limit), Tail("a€b", limit)}; got != want {
			t.Errorf("in %d bytes, the head and tail are %q, want %q", limit, got, want)
		}
	}
}
