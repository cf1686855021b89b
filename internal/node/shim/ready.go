package shim

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/terminal"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
)

// patternOverlap is how much earlier output a match can reach back into.
const patternOverlap = 8 << 10

// patternWatch looks for a pattern in output that comes in pieces.
type patternWatch struct {
	pattern *regexp.Regexp
	mu      sync.Mutex
	recent  []byte
}

// matches looks at the screen, and at the latest output, since what was wanted may have scrolled away or been drawn over.
func (w *patternWatch) matches(output []byte, term *terminal.Terminal) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	kept := w.recent[max(len(w.recent)-patternOverlap, 0):]
	w.recent = append(append(w.recent[:0], kept...), output...)
	if w.pattern.MatchString(agentlog.Unpaint(w.recent)) {
		return true
	}
	if term != nil {
		return w.pattern.MatchString(term.Text())
	}
	return w.pattern.MatchString(agentlog.Text(w.recent))
}

// readyAtOnce reports whether the agent is ready as soon as its process has started.
func (spec Spec) readyAtOnce() bool {
	return spec.ReadyPattern == "" && !spec.ReadyNotify && !spec.ReadyActivity && spec.Protocol == ""
}

// waitsForTask reports whether the stability window begins only once the task has been submitted.
func (spec Spec) waitsForTask() bool {
	return spec.Task != "" && !spec.CloseStdin && (spec.Terminal || spec.Protocol != "")
}

// watchStart watches a starting agent's activity. It marks the agent ready if readiness goes by activity, and
// fails the spawn if the agent asks for a login or for trust in its folder.
func (s *shim) watchStart() {
	byActivity := s.spec.ReadyActivity || s.spec.Protocol != "" && s.spec.ReadyPattern == "" && !s.spec.ReadyNotify
	_, _ = s.tracker.Await(context.Background(), func(v activity.View) bool {
		s.mu.Lock()
		stable := s.state.Stable
		s.mu.Unlock()
		switch d := v.Dialog; {
		case stable:
			return true
		case d != nil && d.Recorded && d.Kind == events.KindTrust:
			s.findUnfit(atStart{fmt.Errorf("the agent asks whether to trust its folder (run it there by hand once, and say yes): %s", d.Text)})
			return true
		case d != nil && d.Recorded && d.Kind == events.KindAuth:
			s.findUnfit(atStart{fmt.Errorf("the agent is not logged in: %s", d.Text)})
			return true
		case byActivity && (v.State == events.ActivityIdle || v.State == events.ActivityWorking):
			s.becomeReady()
		}
		return false
	})
}

// submitLag is how long after its exit a short job may still be found to have taken its task.
const submitLag = 500 * time.Millisecond

// wasUnderWay reports whether an agent that has ended was ready first, and had its task.
func (s *shim) wasUnderWay() bool {
	ready := closed(s.ready) || s.spec.Protocol != "" && s.tracker.View().State != events.ActivityUnknown
	if !ready || !s.spec.waitsForTask() {
		return ready
	}
	select {
	case <-s.underWay:
		return true
	case <-time.After(submitLag):
		return false
	}
}

// atStart marks an error that fails a spawn, but is ignored once the agent is stable, since it may then recover.
type atStart struct{ error }

// findUnfit has the agent stopped, because it cannot work. Only the first cause counts.
func (s *shim) findUnfit(cause error) {
	select {
	case s.unfit <- cause:
	default:
	}
}

// whyNotReady explains what an agent had still not done when its time to become ready ran out.
func (s *shim) whyNotReady() string {
	switch view := s.tracker.View(); {
	case view.Dialog != nil:
		return "it is asking: " + view.Dialog.Text
	case closed(s.ready):
		return "it did not take its task"
	case s.spec.ReadyNotify:
		return "it did not send READY=1"
	case s.spec.ReadyPattern != "":
		return fmt.Sprintf("its output did not match %q", s.spec.ReadyPattern)
	}
	return "it did not say that it is idle or working"
}

// giveUp fails the spawn, and returns the stop that follows.
func (s *shim) giveUp(detail string) *Stop {
	detail, _ = strings.CutSuffix(clip.Head(detail, wire.MaxTextBytes), ": ")
	if !s.state.Stable {
		why := &NotReady{Detail: detail, Screen: s.tail()}
		s.update(func(st *State) { st.NotReady = why })
	}
	return &Stop{GraceMs: SweepGraceMs, Detail: detail}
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
