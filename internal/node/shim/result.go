package shim

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/wire"
)

// The agent's files have a folder of their own, so that a sandbox can be opened
// for it without showing the shim's socket and state.
const (
	filesDir   = "files"
	resultFile = "result"
	needsFile  = "needs.json"
)

// offerFiles tells the agent where to write its result, and gives it the results that it needs.
func (s *shim) offerFiles() error {
	dir := filepath.Join(s.handle.Dir, filesDir)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	s.spec.Env = append(s.spec.Env, "MUSTER_RESULT="+filepath.Join(dir, resultFile))
	if s.spec.Needs == nil {
		return nil
	}
	s.spec.Env = append(s.spec.Env, "MUSTER_NEEDS="+filepath.Join(dir, needsFile))
	return os.WriteFile(filepath.Join(dir, needsFile), s.spec.Needs, 0o600)
}

// ReadResult puts what the agent wrote to $MUSTER_RESULT into its exit, and
// reports whether there is anything at that path.
func (h Handle) ReadResult(exit *wire.Exit) bool {
	head, err := readHead(filepath.Join(h.Dir, filesDir, resultFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false
	case err != nil:
		exit.ResultProblem = "$MUSTER_RESULT was not read: " + err.Error()
		return true
	}
	text, cut := cutResult(string(head))
	if !utf8.ValidString(text) {
		exit.ResultProblem = "$MUSTER_RESULT is not UTF-8: its invalid bytes were replaced"
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	exit.Result, exit.ResultCut = cutResult(text) // A replacement is longer than the byte that it stands for.
	exit.ResultCut = exit.ResultCut || cut
	return true
}

// readHead reads a little more than a result can hold, from a regular file only.
// A link could publish a file that the agent's sandbox hides from it, and a pipe
// would block for ever.
func readHead(path string) ([]byte, error) {
	// O_NOFOLLOW sees only the last part of a path. The agent has ended, so it cannot swap the folder after this look.
	if folder, err := os.Lstat(filepath.Dir(path)); err == nil && !folder.IsDir() {
		return nil, errors.New("its folder was replaced")
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ELOOP) {
		return nil, errors.New("it is a symbolic link")
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return io.ReadAll(io.LimitReader(f, api.MaxResultBytes+1))
}

// cutResult shortens text to the size of a result, between two characters. Unlike package clip it keeps bytes that
// are not UTF-8, which its caller reports.
func cutResult(text string) (_ string, cut bool) {
	end := api.MaxResultBytes
	if len(text) <= end {
		return text, false
	}
	for end > api.MaxResultBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end], true
}
