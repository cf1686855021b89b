package steering_test

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/testing/rig"
)

// record copies what a viewer is shown to a file. await returns once that holds a text.
func record(t *testing.T, w *rig.Workspace, viewer io.Reader) (await func(text string)) {
	shown, err := os.CreateTemp(w.Dir, "shown")
	must(t, err)
	go func() {
		defer shown.Close()
		_, _ = io.Copy(shown, viewer) // it ends with the viewer
	}()
	return func(text string) {
		t.Helper()
		w.Eventually("the viewer to be shown "+text, func() bool {
			all, _ := os.ReadFile(shown.Name())
			return strings.Contains(string(all), text)
		})
	}
}

func awaitSize(w *rig.Workspace, want api.Size) {
	w.T.Helper()
	w.Eventually("the agent's terminal to take the viewer's size", func() bool {
		screen, err := w.Client.Screen(w.Context(), "w1", nil)
		return err == nil && screen.Cols == want.Cols && screen.Rows == want.Rows
	})
}

func TestAttachShowsTypesResizesAndDetaches(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	startTalker(t, w)
	attach := exec.CommandContext(w.Context(), rig.Binary(t), "attach", "w1")
	attach.Env = w.Muster().Env
	keyboard, err := pty.StartWithSize(attach, &pty.Winsize{Cols: 90, Rows: 20})
	must(t, err)
	defer keyboard.Close()
	await := record(t, w, keyboard)
	await("\x1b[31mready")

	must(t, pty.Setsize(keyboard, &pty.Winsize{Cols: 70, Rows: 15}))
	awaitSize(w, api.Size{Cols: 70, Rows: 15})
	_, err = keyboard.WriteString("size\r")
	must(t, err)
	await("size 15 70")

	// What comes before the key that detaches is passed on, and what follows it is not.
	_, err = keyboard.WriteString("bye\r\x1dlost\r")
	must(t, err)
	must(t, attach.Wait())
	await("\x1b[?1049lDetached from w1")
	_, err = w.Client.Prompt(w.Context(), "w1", api.PromptInput{Text: "still there"}, nil)
	must(t, err)
	if screen := muster(t, w, 0, []string{"screen", "w1"}, "heard bye"); strings.Contains(screen, "lost") {
		t.Errorf("the agent got what was typed after the detach:\n%s", screen)
	}
}

func TestAViewerThatReadsNothingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	startTalker(t, w)
	stalled, err := w.Client.Attach(w.Context(), "w1", &client.AttachOptions{ReadOnly: true})
	must(t, err)
	flooded, err := w.Client.Prompt(w.Context(), "w1", api.PromptInput{Text: "flood"}, nil)
	if must(t, err); flooded.Result != "flooded" {
		t.Errorf("the prompt gave %q", flooded.Result)
	}
	_, err = w.Client.Release(w.Context(), api.ReleaseInput{Name: "w1"}, nil)
	must(t, err)
	if shown, err := io.ReadAll(stalled); err != nil || !strings.Contains(string(shown), "flooded") {
		t.Errorf("the viewer was shown %d bytes, without the last line, and then %v", len(shown), err)
	}
}

func TestAttachGoesThroughAClustersOtherServer(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	w := c.Workspace("test")
	other := c.Other(c.Owner(w))
	w.URLs = []string{other.URL} // so the node's link is forwarded too
	startTalker(t, w)
	viewer, err := other.Client(w.Key).Attach(w.Context(), "w1", &client.AttachOptions{Size: api.Size{Cols: 60, Rows: 12}})
	must(t, err)
	defer viewer.Close()
	await := record(t, w, viewer)
	_, err = io.WriteString(viewer, "size\r")
	must(t, err)
	await("size 12 60")
}
