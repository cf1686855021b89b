// Package agentlog keeps an agent's output in a directory, under a cap.
//
// The output is cut into segments, each named for the offset of its first byte
// in all that the agent ever wrote. A segment is never renamed, so a reader in
// another process needs no lock and its offsets outlast rotation. The two newest
// segments are kept, and output.log is a link to the newest.
package agentlog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
)

// Path is the file to show to people.
func Path(dir string) string { return filepath.Join(dir, "output.log") }

func segmentName(start int64) string { return fmt.Sprintf("%020d.log", start) }

// Writer appends to a log. A log has one Writer in its life.
type Writer struct {
	dir          string
	segmentBytes int64
	file         *os.File
	// start and written are the offsets of the open segment's first byte and of the log's end.
	start, written int64
}

// Create starts a log that holds at most capBytes, and at least the last half of that.
func Create(dir string, capBytes int64) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	w := &Writer{dir: dir, segmentBytes: max(capBytes/2, 1)}
	return w, w.openSegment()
}

func (w *Writer) openSegment() error {
	if err := w.makeDir(); err != nil {
		return err
	}
	_ = os.RemoveAll(filepath.Join(w.dir, segmentName(w.written))) // Another program may have put something there.
	kept, _ := segments(w.dir)                                     // At first there are none.
	for _, s := range kept {
		if s.start < w.written-w.segmentBytes {
			_ = os.RemoveAll(filepath.Join(w.dir, segmentName(s.start))) // The next rotation tries again.
		}
	}
	file, err := os.OpenFile(filepath.Join(w.dir, segmentName(w.written)), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	w.file, w.start = file, w.written
	return w.link()
}

func (w *Writer) link() error {
	if info, err := os.Lstat(Path(w.dir)); err == nil && info.IsDir() {
		_ = os.RemoveAll(Path(w.dir)) // The rename fails if it is still there.
	}
	return renameio.Symlink(segmentName(w.start), Path(w.dir))
}

func (w *Writer) Write(p []byte) (int, error) {
	w.dropIfHarmed()
	done := 0
	for done < len(p) {
		if w.file == nil {
			if err := w.openSegment(); err != nil {
				return done, err
			}
		}
		room := w.segmentBytes - w.written%w.segmentBytes
		n, err := w.file.Write(p[done : done+int(min(room, int64(len(p)-done)))])
		done += n
		w.written += int64(n)
		if int64(n) == room {
			err = w.Close()
		}
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// Written is the offset of the log's end.
func (w *Writer) Written() int64 { return w.written }

// Close closes the open segment.
func (w *Writer) Close() error {
	file := w.file
	if file == nil {
		return nil
	}
	w.file = nil
	return file.Close()
}

// Chunk is a part of a log.
type Chunk struct {
	// Offset is where Data starts.
	Offset int64
	Data   []byte
	// Last says that nothing followed Data when it was read.
	Last bool
}

type segment struct{ start, end int64 }

func segments(dir string) ([]segment, error) {
	entries, err := os.ReadDir(dir)
	var found []segment
	for _, e := range entries {
		start, notSegment := strconv.ParseInt(strings.TrimSuffix(e.Name(), ".log"), 10, 64)
		if info, rotatedAway := e.Info(); notSegment == nil && rotatedAway == nil && info.Mode().IsRegular() {
			found = append(found, segment{start, start + info.Size()})
		}
	}
	return found, err
}

// Exists reports whether a log has been started in a directory.
func Exists(dir string) bool {
	kept, _ := segments(dir)
	return len(kept) > 0
}

// Size is the number of bytes that a log keeps on disk.
func Size(dir string) int64 {
	kept, _ := segments(dir)
	if len(kept) == 0 {
		return 0
	}
	return kept[len(kept)-1].end - kept[0].start
}

// Read returns at most limit bytes from offset, which counts back from the end
// if negative. An offset outside what is kept moves to the nearest that is.
func Read(dir string, offset int64, limit int) (Chunk, error) {
	for {
		kept, err := segments(dir)
		if err != nil || len(kept) == 0 {
			return Chunk{Last: true}, err
		}
		if chunk, err := read(dir, kept, offset, limit); !errors.Is(err, fs.ErrNotExist) {
			return chunk, err
		}
		// A segment was rotated away after it was listed.
	}
}

func read(dir string, kept []segment, offset int64, limit int) (Chunk, error) {
	end := kept[len(kept)-1].end
	if offset < 0 {
		offset += end
	}
	chunk := Chunk{Offset: min(max(offset, kept[0].start), end)}
	at := chunk.Offset
	for _, s := range kept {
		if at < s.start && len(chunk.Data) == 0 { // Another program has removed what came between.
			chunk.Offset, at = s.start, s.start
		}
		n := min(s.end-at, int64(limit-len(chunk.Data)))
		if n <= 0 || at < s.start {
			continue
		}
		file, err := os.Open(filepath.Join(dir, segmentName(s.start)))
		if err != nil {
			return chunk, err
		}
		data, err := io.ReadAll(io.NewSectionReader(file, at-s.start, n))
		if err := errors.Join(err, file.Close()); err != nil {
			return chunk, err
		}
		chunk.Data = append(chunk.Data, data...)
		at += int64(len(data))
	}
	chunk.Last = at == end
	return chunk, nil
}
