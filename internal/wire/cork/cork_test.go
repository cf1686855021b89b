package cork

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestWritesBetweenCorkAndUncorkLeaveAsOne(t *testing.T) {
	near, far := net.Pipe() // each read of a pipe gets one write
	c := &Conn{Conn: near, Timeout: time.Hour}
	go func() {
		defer c.Close()
		fmt.Fprint(c, "a")
		c.Cork()
		fmt.Fprint(c, "b")
		fmt.Fprint(c, "c")
		if err := errors.Join(c.Uncork(), c.Uncork()); err != nil {
			t.Error(err)
		}
		fmt.Fprint(c, "d")
	}()
	var got []string
	for buffer := make([]byte, 16); ; {
		n, err := far.Read(buffer)
		if err != nil {
			break
		}
		got = append(got, string(buffer[:n]))
	}
	if want := []string{"a", "bc", "d"}; !slices.Equal(got, want) {
		t.Errorf("the writes were %q, want %q", got, want)
	}
}

func TestAPeerThatDoesNotReadFailsUncork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		c := &Conn{Conn: near, Timeout: time.Hour}
		c.Cork()
		fmt.Fprint(c, "a")
		if err := c.Uncork(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
