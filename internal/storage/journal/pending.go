package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

const (
	// pendingName is the file, in a stream's folder, that holds the small commit which is being published.
	pendingName = "pending-commit"
	// pendingHeadBytes are the content's length and its checksum, of four bytes each.
	pendingHeadBytes = 8
)

// pendingFile holds one commit or none. It is overwritten in place, since a sync is cheapest when a file's size and
// name stay as they are.
type pendingFile struct {
	file *os.File
	used int // how many of its bytes may be other than zero
}

// lockPending opens the file in a stream's folder, and waits until nobody else has it open.
func lockPending(dir string) (*pendingFile, error) {
	file, err := os.OpenFile(filepath.Join(dir, pendingName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &pendingFile{file: file}, nil
}

// unlock releases the lock before it closes the file, because a child process that is being started shares the
// open file for a moment.
func (p *pendingFile) unlock() {
	_ = syscall.Flock(int(p.file.Fd()), syscall.LOCK_UN) // closing would release it too
	p.file.Close()
}

// read returns the file's content, or nil. A write that a power cut left unfinished counts as none.
func (p *pendingFile) read() ([]byte, error) {
	var head [pendingHeadBytes]byte
	n, err := p.file.ReadAt(head[:], 0)
	if n == 0 && errors.Is(err, io.EOF) { // the file is new, so its name is not yet on disk
		return nil, syncDir(filepath.Dir(p.file.Name()))
	}
	content := make([]byte, min(binary.LittleEndian.Uint32(head[:]), smallCommitBytes))
	if err == nil {
		_, err = p.file.ReadAt(content, pendingHeadBytes)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(content) == 0 || crc32.ChecksumIEEE(content) != binary.LittleEndian.Uint32(head[4:]) {
		return nil, nil
	}
	p.used = pendingHeadBytes + len(content)
	return content, nil
}

// write returns once the events are on disk.
func (p *pendingFile) write(commit []stored) error {
	record := bytes.NewBuffer(make([]byte, pendingHeadBytes, pendingHeadBytes+sizeOf(commit)))
	for _, e := range commit {
		record.Write(e.data)
	}
	head, content := record.Bytes(), record.Bytes()[pendingHeadBytes:]
	binary.LittleEndian.PutUint32(head, uint32(len(content)))
	binary.LittleEndian.PutUint32(head[4:], crc32.ChecksumIEEE(content))
	p.used = record.Len()
	if _, err := p.file.WriteAt(record.Bytes(), 0); err != nil {
		return err
	}
	return syncData(p.file)
}

// clear wipes the commit, so that no text outlives its event here. It need not last or even succeed: a commit that
// stays in the file is found to be in the log already, or to have lost its place to another.
func (p *pendingFile) clear() { _, _ = p.file.WriteAt(make([]byte, p.used), 0) }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
