package natsd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/klauspost/compress/s2"
	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
)

// NATS repairs a block file by cutting it at its first bad record, which destroys
// every sound event after that one. It has no setting to prevent this, so muster
// reads the blocks first and keeps a copy of any that NATS could cut.
//
// A full block is compressed, and NATS does not cut one that it cannot unpack: it refuses
// the whole stream. So muster cuts that block itself, once it has the copy.
//
// This file knows the layout of NATS's file store (server/filestore.go).
// TestOnlyDamagedBlocksAreKept holds it to the NATS in go.mod.

const (
	// DamagedDir is the folder in a store that has the copies, by stream.
	DamagedDir = "damaged"
	// recentBlocks is how many of a stream's newest blocks are always checked before NATS starts.
	recentBlocks = 8
	// blockBytes is the size at which NATS ends a block of a log.
	blockBytes = 8 << 20
	sumBytes   = highwayhash.Size64
)

// StreamDir is the folder of one stream in the store at dir.
func StreamDir(dir, stream string) string {
	return filepath.Join(dir, "jetstream", Account, "streams", stream)
}

// block is one file of a stream's messages.
type block struct {
	store, stream string
	index         int
}

func (b block) path() string {
	return filepath.Join(StreamDir(b.store, b.stream), "msgs", fmt.Sprint(b.index, ".blk"))
}

// listBlocks returns the blocks that must be checked before NATS starts, and those
// that can wait. NATS reads all of a stream at its start only if the index is out
// of date, as after a crash. Otherwise it reads an old block when a reader asks for it.
func listBlocks(store string) (urgent, later []block) {
	streams, _ := os.ReadDir(StreamDir(store, "")) // NATS cannot cut what cannot be listed
	for _, stream := range streams {
		blocks := blocksOf(store, stream.Name())
		if len(blocks) > recentBlocks && blocks[0].endsTheIndex() {
			blocks, later = blocks[:recentBlocks], append(later, blocks[recentBlocks:]...)
		}
		urgent = append(urgent, blocks...)
	}
	return urgent, later
}

// blocksOf returns a stream's blocks, newest first.
func blocksOf(store, stream string) (blocks []block) {
	files, _ := os.ReadDir(filepath.Join(StreamDir(store, stream), "msgs"))
	for _, file := range files {
		digits, isBlock := strings.CutSuffix(file.Name(), ".blk")
		if index, err := strconv.Atoi(digits); isBlock && err == nil {
			blocks = append(blocks, block{store, stream, index})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return cmp.Compare(b.index, a.index) })
	return blocks
}

// endsTheIndex reports whether the stream's index was written after this block's
// last record. The index ends with that record's checksum, and then its own.
func (b block) endsTheIndex() bool {
	index, indexErr := os.ReadFile(filepath.Join(filepath.Dir(b.path()), "index.db"))
	records, err := os.ReadFile(b.path())
	return indexErr == nil && err == nil && len(index) >= 2*sumBytes && bytes.HasSuffix(records, index[len(index)-2*sumBytes:][:sumBytes])
}

// inspect calls `check` for each block, so many at a time.
func inspect(ctx context.Context, blocks []block, atOnce int, check func(block) error) error {
	var checks errgroup.Group
	checks.SetLimit(atOnce)
	for _, b := range blocks {
		if ctx.Err() == nil {
			checks.Go(func() error { return check(b) })
		}
	}
	return checks.Wait()
}

// salvageStore checks the urgent blocks of a store, and goes on with the rest in the background until stop is called.
func salvageStore(store string, log zerolog.Logger) (stop func(), _ error) {
	urgent, later := listBlocks(store)
	if err := inspect(context.Background(), urgent, runtime.GOMAXPROCS(0), func(b block) error { return b.mend(log) }); err != nil {
		return nil, err
	}
	if err := unpackLastBlocks(store); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		copyOnly := func(b block) error { // the files are NATS's now
			_, err := b.salvage(log)
			return err
		}
		if err := inspect(ctx, later, 1, copyOnly); err != nil {
			log.Error().Err(err).Msg("the log's older files were not all checked")
		}
	}()
	return func() {
		cancel()
		<-done
	}, nil
}

// unpackLastBlocks makes sure that no stream ends with a compressed block, as one does whose newest block a crash
// left without a record. NATS would add plain records to that file, and could not read it at its next start.
func unpackLastBlocks(store string) error {
	streams, _ := os.ReadDir(StreamDir(store, "")) // NATS cannot add to what cannot be listed
	for _, stream := range streams {
		for _, b := range blocksOf(store, stream.Name()) {
			file, _ := os.ReadFile(b.path()) // salvage has reported a file that cannot be read
			records, packed, whole := unpack(file)
			if packed && whole {
				if err := b.replace(records); err != nil {
					return err
				}
			}
			if b.soundBytes(records) > 0 {
				break
			}
		}
	}
	return nil
}

// MendUpTo must precede a purge of a stream up to a sequence. NATS unpacks each block that a purge reaches, and if
// it cannot, it stops writing for good. It never rewrites such a block, so the file can be replaced while it runs.
func (e embedded) MendUpTo(stream string, sequence uint64) error {
	const tombstone = 1 << 62 // this bit of a record's sequence says that it only marks an older one as deleted
	for newer, b := range slices.Backward(blocksOf(e.dir, stream)) {
		if newer == 0 { // it is being written, so it is not compressed
			break
		}
		file, _ := os.ReadFile(b.path()) // the purge will report a file that cannot be read
		records, _, whole := unpack(file)
		if !whole {
			if err := b.mend(e.log); err != nil {
				return err
			}
		}
		if len(records) >= 12 {
			if first := binary.LittleEndian.Uint64(records[4:]); first > sequence && first < tombstone {
				break
			}
		}
	}
	return nil
}

// mend salvages a block, and replaces a compressed one that is damaged with its sound records.
func (b block) mend(log zerolog.Logger) error {
	rest, err := b.salvage(log)
	if err != nil || rest == nil {
		return err
	}
	return b.replace(rest)
}

func (b block) replace(records []byte) error {
	return renameio.WriteFile(b.path(), records, 0o600, renameio.WithTempDir(filepath.Dir(b.path())))
}

// salvage keeps a copy of a block if it is damaged. If it is also compressed, salvage returns the records that
// come before the damage, and otherwise nil.
func (b block) salvage(log zerolog.Logger) (rest []byte, _ error) {
	file, err := os.ReadFile(b.path())
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) { // else it has been trimmed since it was listed
			log.Error().Err(err).Str("stream", b.stream).Msg("a file of the log cannot be read")
		}
		return nil, nil // There are no bytes to keep, and the other streams can still be served.
	}
	records, packed, whole := unpack(file)
	sound := b.soundBytes(records)
	if whole && sound == len(records) {
		return nil, nil
	}
	// The name follows from the content, so damage that stays is copied once.
	sum := sha256.Sum256(file)
	kept := filepath.Join(b.store, DamagedDir, b.stream, fmt.Sprintf("%d.blk.%x", b.index, sum[:4]))
	if err = os.MkdirAll(filepath.Dir(kept), 0o700); err == nil {
		err = renameio.WriteFile(kept, file, 0o600, renameio.WithTempDir(filepath.Dir(kept)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged, and no copy of it can be kept: %w", b.path(), err)
	}
	log.Error().Str("stream", b.stream).Int("offset", sound).Bool("compressed", packed).Str("copy", kept).
		Msg("a file of the log has a damaged or unfinished record; a copy of it is kept")
	if packed {
		rest = append([]byte{}, records[:sound]...)
	}
	return rest, nil
}

// unpack returns a block's records, or as many as can be had if it is not whole. A compressed block is a header,
// an S2 stream of all but the last record's checksum, and that checksum.
func unpack(file []byte) (records []byte, packed, whole bool) {
	var header server.CompressionInfo
	start, err := header.UnmarshalMetadata(file)
	if header.Algorithm == server.NoCompression {
		return file, false, true
	}
	end := len(file) - sumBytes
	if err != nil || start > end {
		return nil, true, false
	}
	out := bytes.NewBuffer(make([]byte, 0, min(header.OriginalSize, blockBytes)+bytes.MinRead))
	if _, err := out.ReadFrom(s2.NewReader(bytes.NewReader(file[start:end]))); err != nil {
		return out.Bytes(), true, false
	}
	return append(out.Bytes(), file[end:]...), true, true
}

// soundBytes returns the length of the whole and intact records at the start of a block.
//
// A record is its length (4 bytes, of which the top bit says that it has headers), a
// sequence (8), a time (8), the subject's length (2), the subject, the length of any
// headers (4), the headers, the message, and a checksum of all but the three lengths.
func (b block) soundBytes(records []byte) (sound int) {
	const fixedBytes, hasHeaders = 22, 1 << 31
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", b.stream, b.index))
	hash, _ := highwayhash.New64(key[:]) // it refuses only a key of another size
	for rest := records; len(rest) >= fixedBytes; rest = records[sound:] {
		length := binary.LittleEndian.Uint32(rest)
		size, subjectEnd := int(length&^hasHeaders), fixedBytes+int(binary.LittleEndian.Uint16(rest[20:]))
		content := subjectEnd
		if length&hasHeaders != 0 {
			content += 4
		}
		if size > len(rest) || size < content+sumBytes {
			break
		}
		hash.Reset()
		hash.Write(rest[4:20])
		hash.Write(rest[fixedBytes:subjectEnd])
		hash.Write(rest[content : size-sumBytes])
		if hash.Sum64() != binary.LittleEndian.Uint64(rest[size-sumBytes:]) {
			break
		}
		sound += size
	}
	return sound
}
