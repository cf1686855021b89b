package projections

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// CacheBytes is a good size for a block cache. Pebble counts its memory tables against it.
const CacheBytes = 128 << 20

func pebbleOptions(o Options) *pebble.Options {
	if o.Logger == nil {
		o.Logger = errorsOnly{pebble.DefaultLogger}
	}
	options := &pebble.Options{
		FS: o.FS, Cache: o.Cache, CacheSize: CacheBytes, Logger: o.Logger, FormatMajorVersion: pebble.FormatValueSeparation,
		// A table starts at 256 KiB and doubles, so a quiet workspace's stays small.
		MemTableSize: 32 << 20,
		// Each compaction of level 0 rewrites every key that is a hash, so we let about eight flushes gather
		// first.
		L0CompactionThreshold: 16, L0StopWritesThreshold: 48,
	}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // deeper levels inherit it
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

type errorsOnly struct{ pebble.Logger }

func (errorsOnly) Infof(string, ...any) {}
