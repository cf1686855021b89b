// Package terminal_test drives a made-up terminal agent through a real server, node and shim.
// The real coding agents are in e2e/agents.
package terminal_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

// TestMain lets the test binary be the agent.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "agent" {
		runAgent(os.Args[2])
	}
	if len(os.Args) == 3 && os.Args[1] == "flush" {
		flushAfterPrompt(os.Args[2])
	}
	os.Exit(m.Run())
}

func self(t testing.TB) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// tooLate is what flushAfterPrompt says if it was held up until after Enter, when no flush is made good.
const tooLate = "too late to flush"

// flushAfterPrompt shows its prompt, and some seconds later enters raw mode in the way that throws typed text away.
func flushAfterPrompt(seconds string) {
	pause, _ := time.ParseDuration(seconds + "s")
	modes, _ := unix.IoctlGetTermios(0, getTermios)
	modes.Lflag &^= unix.ICANON | unix.ECHO
	fmt.Println("type here")
	time.Sleep(pause)
	if whole, _ := unix.Poll([]unix.PollFd{{Fd: 0, Events: unix.POLLIN}}, 0); whole > 0 {
		fmt.Println(tooLate)
		syscall.Exit(0)
	}
	_ = unix.IoctlSetTermios(0, setTermiosAndFlush, modes)
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	fmt.Printf("\ngot %q\n", strings.TrimSpace(line))
	syscall.Exit(0)
}

// agent behaves as a coding agent does at its terminal, and writes what happens to it in a diary.
// The last words of a prompt tell it what to do.
type agent struct {
	in    *bufio.Reader
	diary *os.File
	// ambush opens a dialog as soon as the next text has been pasted, before its Enter.
	ambush bool
}

func runAgent(diary string) {
	raw := exec.Command("stty", "raw", "-echo")
	raw.Stdin = os.Stdin
	file, err := os.OpenFile(diary, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil || raw.Run() != nil {
		syscall.Exit(1)
	}
	a := &agent{in: bufio.NewReader(os.Stdin), diary: file}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			size, _ := unix.IoctlGetWinsize(0, unix.TIOCGWINSZ)
			a.note("size %dx%d", size.Col, size.Row)
		}
	}()
	fmt.Print(ansi.SetModeBracketedPaste + "\x1b[31mready\x1b[m")
	status("idle")
	for {
		prompt := a.readPrompt()
		a.note("heard %s", strings.Join(strings.Fields(prompt), " "))
		status("working")
		status(a.obey(prompt))
	}
}

func status(state string) { fmt.Printf("\x1b]7501;state=%s\a", state) }

func (a *agent) note(format string, args ...any) { fmt.Fprintf(a.diary, format+"\n", args...) }

// key returns one key, or a whole paste. Nothing here sends Esc and more in one write.
func (a *agent) key() (key string, pasted bool) {
	b, err := a.in.ReadByte()
	if err != nil {
		syscall.Exit(0)
	}
	if b != ansi.ESC || a.in.Buffered() == 0 {
		return string([]byte{b}), false
	}
	_, _ = a.in.ReadString('~')
	text, _ := a.in.ReadString(ansi.ESC)
	_, _ = a.in.ReadString('~')
	return strings.TrimSuffix(text, "\x1b"), true
}

func (a *agent) readPrompt() (box string) {
	for fmt.Print("\r\n"); ; {
		fmt.Print("\r\x1b[2K> " + strings.ReplaceAll(box, "\n", " "))
		switch key, pasted := a.key(); {
		case pasted && a.ambush:
			box, a.ambush = box+key, false
			fmt.Print(key)
			a.ask("the ambush")
			status("idle")
		case key == "\r":
			return box
		case key == "\x15":
			box = ""
		default:
			box += key
		}
	}
}

// obey returns the status that ends the turn.
func (a *agent) obey(prompt string) string {
	words := strings.Fields("- - " + prompt)
	count, _ := strconv.Atoi(words[len(words)-1])
	switch words[len(words)-2] {
	case "ask": // Every dialog looks the same, and nothing is said between them.
		for range count {
			if !a.ask("the command") {
				return "idle"
			}
		}
	case "ambush":
		a.ambush = true
	case "menu": // The terminal is told nothing of it.
		status("done")
		fmt.Print("\r\nPick a model, or press q")
		for key := ""; key != "q"; key, _ = a.key() {
			if key == "\r" {
				a.note("picked a model")
			}
		}
	case "hang":
		_, _ = a.in.ReadString(ansi.ESC)
		return "idle"
	case "flip":
		for i := range count {
			status([]string{"idle", "working", "blocked", "done"}[i%4])
			time.Sleep(time.Millisecond)
		}
		status("working")
	case "flood":
		line := strings.Repeat(strings.Repeat("x", 1022)+"\r\n", 1024)
		fmt.Print(ansi.SetModeAltScreenSaveCursor)
		for range count {
			fmt.Print(line)
		}
	}
	return "done"
}

// ask shows a dialog at which Enter means yes.
func (a *agent) ask(what string) (allowed bool) {
	message := base64.StdEncoding.EncodeToString([]byte("Run " + what + "?"))
	fmt.Printf("\r\nRun %s?\r\n❯ 1. Yes\r\n  2. No", what)
	status("blocked:kind=permission:msg=" + message)
	a.note("asked at %d", time.Now().UnixNano())
	for {
		switch key, _ := a.key(); key {
		case "\r", "1":
			a.note("allowed")
			fmt.Print(ansi.EraseEntireScreen)
			return true
		case "2", "\x1b":
			a.note("denied")
			fmt.Print(ansi.EraseEntireScreen)
			return false
		}
	}
}
