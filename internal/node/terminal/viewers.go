package terminal

import (
	"bytes"
	"context"
	"regexp"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/screen"
	"github.com/muster/muster/internal/wire"
)

// This file is the terminal as people use it: attached, or pressing keys.

const (
	maxViewers = 32
	// frameEvery bounds the work that one viewer can cause.
	frameEvery = 15 * time.Millisecond
	// forgetAfter removes a viewer that has stopped reading, as when its daemon was killed.
	forgetAfter = 2 * time.Minute

	// Text waits for keyHold after a person's key, and for draftHold while they have an unfinished line.
	keyHold   = 3 * time.Second
	draftHold = 2 * time.Minute
)

type viewer struct {
	mirror    screen.Mirror
	lastFrame time.Time
	// drafting says that this viewer has typed at the prompt and not yet pressed Enter.
	drafting bool
	// forget runs between reads.
	forget *time.Timer
}

var errNoViewer = fault.New(fault.NotFound, "the viewer is not attached")

// Press presses keys by name, or none if one of them is unknown.
func (t *Terminal) Press(ctx context.Context, keys driver.Keys) error {
	if err := keys.Validate(); err != nil {
		return fault.New(fault.InvalidRequest, "%v", err)
	}
	return t.withKeyboard(ctx, func() error {
		for i, key := range keys {
			if i > 0 {
				time.Sleep(keyGap)
			}
			t.personTypes(keyHold) // Each key may meet another dialog.
			if err := t.press(driver.Keys{key}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *Terminal) personTypes(hold time.Duration) {
	t.disturb()
	t.tracker.Keys()
	t.tracker.Hold(time.Now().Add(hold))
}

// Attach adds a viewer. Unless it only reads, the terminal takes its size.
func (t *Terminal) Attach(id string, readOnly bool, size *api.Size) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.viewers[id] == nil {
		if len(t.viewers) >= maxViewers {
			return fault.New(fault.Unavailable, "the agent already has %d viewers", maxViewers)
		}
		t.viewers[id] = &viewer{mirror: screen.Mirror{ReadOnly: readOnly}, forget: time.AfterFunc(forgetAfter, func() { t.Detach(id) })}
	}
	return t.setSize(t.viewers[id], size)
}

func (t *Terminal) setSize(v *viewer, size *api.Size) error {
	if size == nil || size.Cols <= 0 || size.Rows <= 0 {
		return nil
	}
	v.mirror.Cols, v.mirror.Rows = size.Cols, size.Rows
	v.mirror.Redraw()
	if v.mirror.ReadOnly {
		t.wake()
		return nil
	}
	return t.resize(size.Cols, size.Rows)
}

// Detach removes a viewer. The terminal takes the size of one that is left, or its usual size.
func (t *Terminal) Detach(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v := t.viewers[id]
	if v == nil {
		return
	}
	v.forget.Stop()
	delete(t.viewers, id)
	t.wake()
	if v.drafting {
		t.tracker.Hold(time.Now().Add(keyHold))
	}
	cols, rows := screen.DefaultCols, screen.DefaultRows
	for _, other := range t.viewers {
		if !other.mirror.ReadOnly && other.mirror.Cols > 0 {
			cols, rows = other.mirror.Cols, other.mirror.Rows
		}
	}
	if !v.mirror.ReadOnly {
		_ = t.resize(cols, rows) // It fails only once the agent has ended.
	}
}

// Read returns what brings a viewer's terminal up to date, and waits while it is.
func (t *Terminal) Read(ctx context.Context, id string) (update []byte, ended bool, err error) {
	for {
		t.mu.Lock()
		v, drawn := t.viewers[id], t.drawn
		if v == nil {
			t.mu.Unlock()
			return nil, false, errNoViewer
		}
		v.forget.Stop()
		tooSoon := time.Until(v.lastFrame.Add(frameEvery))
		if tooSoon <= 0 {
			update, v.lastFrame = v.mirror.Update(t.screen, wire.MaxTerminalBytes), time.Now()
			ended = t.ended && len(update) == 0
		}
		if len(update) > 0 || ended || ctx.Err() != nil {
			v.forget.Reset(forgetAfter)
			t.mu.Unlock()
			return update, ended, nil //nolint:nilerr // A wait that runs out gives an empty update, and the viewer asks again.
		}
		t.mu.Unlock()
		if tooSoon > 0 {
			time.Sleep(tooSoon)
			continue
		}
		select {
		case <-drawn:
		case <-ctx.Done():
		}
	}
}

// pointing matches input that is only the mouse moving or scrolling, which is no typing.
var pointing = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\x1b\[<(3[2-9]|[4-9][0-9]);[0-9]+;[0-9]+[Mm])+$`) })

// Input passes on what a viewer typed, or the new size of its terminal.
func (t *Terminal) Input(ctx context.Context, id string, data []byte, size *api.Size) error {
	t.mu.Lock()
	v, err := t.viewers[id], error(errNoViewer)
	if v != nil {
		err = t.setSize(v, size)
	}
	t.mu.Unlock()
	if err != nil || len(data) == 0 || v.mirror.ReadOnly {
		return err
	}
	return t.withKeyboard(ctx, func() error {
		if !pointing().Match(data) {
			t.personTypes(t.holdAfter(v, data))
		}
		return t.write(string(data))
	})
}

func (t *Terminal) holdAfter(v *viewer, data []byte) time.Duration {
	const enter, ctrlC, ctrlU = "\r\n", "\x03", "\x15"
	t.mu.Lock()
	defer t.mu.Unlock()
	switch isKey := data[0] < ' ' && !bytes.HasPrefix(data, []byte("\x1b[200~")); {
	case bytes.ContainsAny(data[len(data)-1:], enter+ctrlC+ctrlU):
		v.drafting = false
	case !isKey && t.tracker.View().State != events.ActivityBlocked:
		v.drafting = true
	}
	for _, v := range t.viewers {
		if v.drafting {
			return draftHold
		}
	}
	return keyHold
}
