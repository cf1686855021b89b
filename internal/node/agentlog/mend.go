package agentlog

import (
	"os"
	"path/filepath"
)

// Mend starts the log again where it has come to, if another program has removed,
// replaced or cut the segment in use.
func (w *Writer) Mend() error {
	if w.dropIfHarmed(); w.file != nil {
		return nil
	}
	return w.openSegment()
}

// dropIfHarmed gives up a segment that no reader would find as it was written.
func (w *Writer) dropIfHarmed() {
	if w.file == nil {
		return
	}
	open, err := w.file.Stat()
	if err != nil {
		return
	}
	isOpen := func(path string) bool {
		named, err := os.Stat(path)
		return err == nil && os.SameFile(open, named)
	}
	switch whole := open.Size() == w.written-w.start; {
	case whole && isOpen(Path(w.dir)):
	case whole && isOpen(w.file.Name()):
		_ = w.link() // Only people use the link.
	default:
		_ = os.RemoveAll(filepath.Join(w.dir, segmentName(w.start))) // It may be gone already.
		_ = w.Close()
	}
}

// makeDir makes the log's own directory, in place of any file of its name. It makes
// none above, so a shim does not bring back a data directory that was deleted.
func (w *Writer) makeDir() error {
	if info, err := os.Stat(w.dir); err == nil && info.IsDir() {
		return nil
	}
	_ = os.Remove(w.dir) // As a rule there is none.
	return os.Mkdir(w.dir, 0o700)
}
