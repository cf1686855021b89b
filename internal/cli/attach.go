package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	tty "github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

// The bytes that a terminal sends for Ctrl-] and Ctrl-C.
const detachKey, interruptKey = 0x1d, 0x03

// leaveScreen undoes all that a shim sets in a viewer's terminal, and brings back what that showed before.
var leaveScreen = ansi.ResetMode(
	ansi.ModeCursorKeys, ansi.ModeBracketedPaste, ansi.ModeMouseNormal, ansi.ModeMouseButtonEvent, ansi.ModeMouseAnyEvent, ansi.ModeMouseExtSgr,
) + ansi.ResetStyle + ansi.ShowCursor + ansi.SetModeAutoWrap + ansi.ResetModeAltScreenSaveCursor

// errDetached ends an attach that its user left.
var errDetached = errors.New("detached")

func (a *app) attachCommand() *cobra.Command {
	var opts client.AttachOptions
	cmd := &cobra.Command{
		Use:   "attach NAME|ID",
		Short: "Use an agent's terminal as your own; Ctrl-] detaches",
		Long: `Show an agent's terminal in this one, and pass on keys, pastes and resizing.
Ctrl-] detaches, and the agent runs on. With --read-only, so does Ctrl-C.

The log records who attached, and never the keys. Mail waits while you type.`,
		Example: `  muster attach fixer
  muster attach fixer --read-only`,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(agentNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if !tty.IsTerminal(os.Stdin.Fd()) || !tty.IsTerminal(os.Stdout.Fd()) {
				return usagef("attach needs a terminal as its input and output: in a script, use 'muster screen' and 'muster press'")
			}
			opts.Size = ownSize()
			remote, err := c.Attach(cmd.Context(), args[0], &opts)
			if err != nil {
				return err
			}
			switch err := useTerminal(cmd.Context(), remote, opts.ReadOnly); {
			case errors.Is(err, errDetached):
				a.err.Linef("Detached from %s, which runs on.", args[0])
			case err == io.EOF: //nolint:errorlint // a lost connection wraps an EOF too
				a.err.Linef("%s has exited.", args[0])
			default:
				return err
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&opts.ReadOnly, "read-only", false, "only watch: pass on no key, and leave the agent's terminal its size")
	return cmd
}

// ownSize is zero, which the server ignores, if the terminal does not know it.
func ownSize() (size api.Size) {
	size.Cols, size.Rows, _ = tty.GetSize(os.Stdout.Fd())
	return size
}

// useTerminal joins this terminal to the agent's until one side ends, and then closes remote and puts this one back as it was.
func useTerminal(ctx context.Context, remote *client.Terminal, readOnly bool) error {
	before, err := tty.MakeRaw(os.Stdin.Fd())
	if err != nil {
		return errors.Join(err, remote.Close())
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)

	// From here on an error in writing means that this terminal has gone, which ends the read of its keys too.
	_, _ = os.Stdout.WriteString(ansi.SetModeAltScreenSaveCursor + ansi.EraseEntireScreen + ansi.CursorHomePosition)
	ended, end := context.WithCancelCause(context.Background())
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		if _, err := io.Copy(os.Stdout, remote); err != nil {
			end(err)
		}
		end(io.EOF)
	}()
	go func() { end(passKeys(os.Stdin, remote, readOnly)) }()
	for ended.Err() == nil {
		select {
		case <-resized:
			_ = remote.Resize(ownSize()) // a lost connection is reported by the read
		case <-ctx.Done():
			end(errDetached)
		case <-ended.Done():
		}
	}
	_ = remote.Close() // the server lets go of the viewer however the socket ends
	<-shown
	_, _ = os.Stdout.WriteString(leaveScreen)
	_ = tty.Restore(os.Stdin.Fd(), before)
	return context.Cause(ended)
}

// passKeys copies what is typed to the agent, up to the key that detaches.
func passKeys(keyboard io.Reader, agent io.Writer, readOnly bool) error {
	buffer := make([]byte, 32<<10)
	for {
		n, err := keyboard.Read(buffer)
		typed := buffer[:n]
		leaving := err != nil || readOnly && bytes.IndexByte(typed, interruptKey) >= 0
		if at := bytes.IndexByte(typed, detachKey); at >= 0 {
			typed, leaving = typed[:at], true
		}
		if !readOnly && len(typed) > 0 {
			_, _ = agent.Write(typed) // a lost connection is reported, with its cause, by the read
		}
		if leaving {
			return errDetached
		}
	}
}

func init() { register(groupAgents, (*app).attachCommand) }
