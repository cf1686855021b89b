package projections

import (
	"bytes"
	"cmp"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// CacheBytes is a good size for a block cache. Pebble counts its memory tables against it.
const CacheBytes = 128 << 20

func pebbleOptions(o Options) *pebble.Options {
	if o.Logger == nil {
		o.Logger = errorsOnly{pebble.DefaultLogger}
	}
	options := &pebble.Options{
		FS: noPreallocation{cmp.Or(o.FS, vfs.Default)}, Cache: o.Cache, CacheSize: CacheBytes, Logger: o.Logger, FormatMajorVersion: pebble.FormatValueSeparation,
		// A table starts at 256 KiB and doubles, so a quiet workspace's stays small.
		MemTableSize: 32 << 20,
		// Each compaction of level 0 rewrites every key that is a hash, so we let about eight flushes gather
		// first.
		L0CompactionThreshold: 16, L0StopWritesThreshold: 48,
	}
	// Deeper levels inherit these. A block of the default 4 KiB has only four rows, too few to compress well.
	options.Levels[0].FilterPolicy, options.Levels[0].BlockSize = bloom.FilterPolicy(10), 32<<10
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Experimental.SpanPolicyFunc = filesApart
	// Every flush has many deletions from the indexes of live rows. At the default of a tenth, each would be compacted at once.
	options.Experimental.TombstoneDenseCompactionThreshold = 0.9
	return options
}

// filesApart gives agents and invocations files of their own. They are most of the
// bytes and are added in order of id, so compaction can then leave old ones where they are.
func filesApart(from []byte) (_ pebble.SpanPolicy, until []byte, _ error) {
	for _, table := range [][]byte{agents.rowKey(""), invocations.rowKey("")} {
		bounds := prefixBounds(table)
		for _, edge := range [][]byte{bounds.LowerBound, bounds.UpperBound} {
			if bytes.Compare(from, edge) < 0 {
				return pebble.SpanPolicy{}, edge, nil
			}
		}
	}
	return pebble.SpanPolicy{}, nil, nil
}

// noPreallocation keeps Pebble from reserving 35 MiB of disk for each of its write-ahead files, of which even a
// small workspace has several. That would only quicken their syncs, for which nobody waits.
type noPreallocation struct{ vfs.FS }

func (fs noPreallocation) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return growAsWritten(fs.FS.Create(name, category))
}

func (fs noPreallocation) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return growAsWritten(fs.FS.ReuseForWrite(old, name, category))
}

func (fs noPreallocation) Unwrap() vfs.FS { return fs.FS }

func growAsWritten(file vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return unreserved{file}, nil
}

type unreserved struct{ vfs.File }

func (unreserved) Preallocate(_, _ int64) error { return nil }

type errorsOnly struct{ pebble.Logger }

func (errorsOnly) Infof(string, ...any) {}
