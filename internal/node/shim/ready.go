package shim

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/node/agentlog"
)

// patternOverlap is how much earlier output a match can reach back into.
const patternOverlap = 8 << 10

// patternWatch looks for a pattern in output that comes in pieces.
type patternWatch struct {
	pattern *regexp.Regexp
	recent  []byte
}

func (w *patternWatch) matches(output []byte) bool {
	kept := w.recent[max(len(w.recent)-patternOverlap, 0):]
	w.recent = append(append(w.recent[:0], kept...), output...)
	return w.pattern.MatchString(agentlog.Text(w.recent))
}

// listenForNotify opens a socket for sd_notify(3), and calls ready for each READY=1.
func listenForNotify(ready func()) (path string, remove func(), err error) {
	dir, err := os.MkdirTemp(shortTempDir, "muster-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { os.RemoveAll(dir) }
	path = filepath.Join(dir, "notify")
	conn, err := net.ListenPacket("unixgram", path)
	if err != nil {
		remove()
		return "", nil, err
	}
	go func() { // It reads on after READY=1, or an agent that reports its status would block.
		buf := make([]byte, 4<<10)
		for {
			n, _, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			if slices.Contains(strings.Split(string(buf[:n]), "\n"), "READY=1") {
				ready()
			}
		}
	}()
	return path, remove, nil
}
