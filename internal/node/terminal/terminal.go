// Package terminal is the driver for an agent that runs in a terminal.
//
// It draws the agent's output on an emulated screen, answers its queries, tells the
// tracker what the status and the screen say, and owns the keyboard. Enter is the
// dangerous key, because at a dialog it means yes. So text goes in three steps:
//
//  1. It is typed only while the tracker calls the agent free.
//  2. It must then appear on the screen, which shows that an input box has the focus.
//  3. Enter follows a last look at the screen and the tracker.
package terminal

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/screen"
)

// Terminal is the shim's end of an agent's pseudo-terminal.
type Terminal struct {
	master  *os.File
	rules   driver.Rules
	reader  *reader
	tracker *activity.Tracker
	// keyboard has a token while nobody is writing to the agent. A look and the keys that rest on it share one holding.
	keyboard chan struct{}
	// typedBefore says that Submit has run. Only Submit uses it.
	typedBefore bool

	mu     sync.Mutex
	screen *screen.Screen
	// drawn is closed and replaced at each piece of output.
	drawn      chan struct{}
	lastOutput time.Time
	ended      bool
	// lookTimer runs look once output has paused. unseenSince is when output came that no look has seen.
	lookTimer   *time.Timer
	unseenSince time.Time
	statuses    statuses
	// flushes counts the times that the program has thrown its unread input away.
	flushes int
	// littered says that the input box may hold text. disturbances counts the keys that were not Submit's.
	littered     bool
	disturbances int
	viewers      map[string]*viewer
}

// Open makes a pseudo-terminal, and returns the end that the agent gets.
func Open(rules driver.Rules, tracker *activity.Tracker) (t *Terminal, slave *os.File, err error) {
	reader, err := newReader(rules)
	if err != nil {
		return nil, nil, err
	}
	master, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	t = &Terminal{
		master: master, rules: rules, reader: reader, tracker: tracker, keyboard: make(chan struct{}, 1),
		drawn: make(chan struct{}), viewers: map[string]*viewer{},
	}
	t.keyboard <- struct{}{}
	replies := make(chan []byte, 64)
	go func() {
		for reply := range replies {
			_, _ = master.Write(reply)
		}
	}()
	t.screen = screen.New(func(reply []byte) {
		select {
		case replies <- reply:
		default: // The program is not reading.
		}
	}, t.onStatus)
	t.lookTimer = time.AfterFunc(time.Hour, t.lookIfWhole)
	t.lookTimer.Stop()
	// In packet mode each read begins with a byte that says whether the program has flushed its input.
	if err := t.control(func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCPKT, 1) }); err != nil {
		return nil, nil, err
	}
	return t, slave, t.resize(screen.DefaultCols, screen.DefaultRows)
}

func (t *Terminal) control(call func(fd int) error) error {
	conn, err := t.master.SyscallConn()
	if err != nil {
		return err
	}
	if failed := conn.Control(func(fd uintptr) { err = call(int(fd)) }); failed != nil {
		return failed
	}
	return err
}

// modes returns the settings of the kernel's line editor, or zeros if the terminal has closed.
func (t *Terminal) modes() (modes unix.Termios) {
	_ = t.control(func(fd int) error {
		got, err := unix.IoctlGetTermios(fd, getTermios)
		if err == nil {
			modes = *got
		}
		return err
	})
	return modes
}

// hasNotice reports whether the kernel holds a notice of packet mode that Pump has not read.
func (t *Terminal) hasNotice() (has bool) {
	_ = t.control(func(fd int) error { // A terminal that has closed has none.
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLPRI}}
		_, err := unix.Poll(polled, 0)
		has = polled[0].Revents&unix.POLLPRI != 0
		return err
	})
	return has
}

// editsLines reports whether the kernel keeps input from the program until a line is whole.
func (t *Terminal) editsLines() bool { return t.modes().Lflag&unix.ICANON != 0 }

// resize is called with mu held, or before anything else runs.
func (t *Terminal) resize(cols, rows int) error {
	t.screen.Resize(cols, rows)
	cols, rows = t.screen.Size()
	t.wake()
	return t.control(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(cols), Row: uint16(rows)})
	})
}

func (t *Terminal) wake() {
	close(t.drawn)
	t.drawn = make(chan struct{})
}

// Pump draws the agent's output until it ends, and gives each piece to record once it is on the screen.
func (t *Terminal) Pump(record func(output []byte)) {
	buf := make([]byte, 32<<10)
	for {
		n, err := t.master.Read(buf)
		if err != nil { // On Linux, a terminal ends in EIO.
			break
		}
		if n > 0 {
			t.take(buf[0], buf[1:n])
		}
		if n > 1 {
			record(buf[1:n])
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	t.look()
	t.wake()
}

func (t *Terminal) take(packet byte, output []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if packet&unix.TIOCPKT_FLUSHREAD != 0 {
		t.flushes++
	}
	if len(output) > 0 {
		t.lastOutput = time.Now()
		t.screen.Write(output)
		t.lookSoon()
	}
	t.wake()
}

// Text returns the screen as patterns see it.
func (t *Terminal) Text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Text()
}

// Snapshot returns the screen for a caller.
func (t *Terminal) Snapshot(styled bool) *api.Screen {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.Snapshot(styled)
}

// await calls done, with mu held, whenever the screen or the tracker has changed and at least
// every pollEvery, until it returns true. It reports false if limit passes first; 0 is no limit.
func (t *Terminal) await(ctx context.Context, limit time.Duration, done func(activity.View) bool) (bool, error) {
	// The line editor's settings change without notice, and some waits are for silence.
	const pollEvery = 25 * time.Millisecond
	for start := time.Now(); ; {
		late := limit > 0 && time.Since(start) >= limit
		t.mu.Lock()
		view := t.tracker.View()
		ok, drawn, ended := done(view), t.drawn, t.ended
		t.mu.Unlock()
		switch {
		case ok:
			return true, nil
		case ended:
			return false, driver.ErrNoInput
		case late:
			return false, nil
		}
		// Under a flood of output, a pause leaves the screen to the pump.
		time.Sleep(time.Millisecond)
		select {
		case <-drawn:
		case <-view.Changed:
		case <-time.After(max(pollEvery, time.Since(start)/20)):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// withKeyboard runs use while nobody else can write to the agent.
func (t *Terminal) withKeyboard(ctx context.Context, use func() error) error {
	select {
	case <-t.keyboard:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { t.keyboard <- struct{}{} }()
	return use()
}

func (t *Terminal) write(keys string) error {
	_, err := t.master.WriteString(keys)
	return err
}

// keyGap parts two keys, or a program takes Esc and the next for one, or many for a paste.
const keyGap = 60 * time.Millisecond

func (t *Terminal) encode(keys driver.Keys) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return keys.Encode(t.screen.ApplicationKeys())
}

// press is called with the keyboard held.
func (t *Terminal) press(keys driver.Keys) error {
	encoded, err := t.encode(keys)
	for i := 0; i < len(encoded) && err == nil; i++ {
		if i > 0 {
			time.Sleep(keyGap)
		}
		err = t.write(encoded[i])
	}
	return err
}
