package projections

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// This file is the part of the fold that keeps the past within reach. Now and then it copies the live rows into a
// keyframe, from which a short replay gives any later moment. Rows that have ended are not copied, because the
// Store still has them. The few that change again, as a job does when it is retried, leave their old version behind.
// Keyframes are rows like any other, so a rebuild makes them again and a snapshot holds them.

const (
	// A keyframe waits until enough events have passed to pay for the last one, at this many bytes for each before
	// compression. So keyframes cost the same share of the disk in a fleet of any size.
	keyframeBytesPerEvent = 100
	// A busy workspace gains nothing from keyframes that are closer than both of these.
	minKeyframeEvents, minKeyframeAge = 8192, 10 * time.Second
	// maxKeyframeEvents bounds the replay that a past read needs, whatever that costs on disk.
	maxKeyframeEvents = 250_000
	// A quiet workspace pays more for each event. Otherwise the whole of its kept log might lie between two
	// keyframes, and have no start to be replayed from.
	quietKeyframeAge, quietBytesPerEvent = time.Hour, 1000
	// keyframePartBytes is about the size at which a keyframe goes on in another row.
	keyframePartBytes = 1 << 20
)

// keyframe describes a copy of the live rows as they were just after one event.
type keyframe struct {
	At    events.Cursor `json:"at"`
	Time  events.Time   `json:"time"`
	Parts uint64        `json:"parts"`
	Bytes uint64        `json:"bytes"`
	// Superseded is the number of the first superseded row that is later than the keyframe.
	Superseded uint64 `json:"superseded"`
}

// keyframeRange says which keyframes and superseded rows exist. Both are numbered in the order they were made.
type keyframeRange struct {
	Oldest uint64 `json:"oldest"`
	Next   uint64 `json:"next"`
	// Latest stays when the keyframe is forgotten, since it decides when the next is due.
	Latest           keyframe `json:"latest"`
	OldestSuperseded uint64   `json:"oldest_superseded"`
	NextSuperseded   uint64   `json:"next_superseded"`
}

var (
	keyframes      = define(table[keyframe]{name: "keyframe"})
	keyframeRanges = define(table[keyframeRange]{name: "keyframe_range", live: func(*keyframeRange) bool { return true }})
	keyframeParts  = define(table[[]exportedRow]{name: "keyframe_part", bulk: func(*[]exportedRow) int { return keyframePartBytes }})
	// supersededRows are the old versions of rows that had ended by a keyframe, and changed after it.
	supersededRows = define(table[exportedRow]{name: "superseded", bulk: func(r *exportedRow) int { return len(r.Row) }})
)

func partID(keyframe, part uint64) string { return padded(keyframe) + padded(part) }

// keyframeRange returns a copy of the one row, to be changed and put back.
func (s *State) keyframeRange() keyframeRange {
	if r := keyframeRanges.getLive(s, theWorkspace); r != nil {
		return *r
	}
	return keyframeRange{}
}

// isFollowedAt reports whether the next keyframe is due after an event.
func (k *keyframe) isFollowedAt(e events.Event) bool {
	passed, age := e.Sequence-k.At.Sequence, e.Time.Sub(k.Time.Time)
	return passed >= maxKeyframeEvents ||
		passed >= k.Bytes/keyframeBytesPerEvent && (passed >= minKeyframeEvents || age >= minKeyframeAge) ||
		passed >= k.Bytes/quietBytesPerEvent && age >= quietKeyframeAge
}

// foldKeyframe must run after every fold of a table that has a past.
func (s *State) foldKeyframe(e events.Event) {
	if r := keyframeRanges.getLive(s, theWorkspace); r != nil && !r.Latest.isFollowedAt(e) {
		return
	}
	r := s.keyframeRange()
	k := keyframe{At: e.Cursor(), Time: e.Time, Superseded: r.NextSuperseded}
	var part *[]exportedRow
	for _, t := range pastTables {
		for _, row := range t.copyLive(s) {
			if k.Bytes >= k.Parts*keyframePartBytes {
				part = new([]exportedRow)
				keyframeParts.put(s, partID(r.Next, k.Parts), part)
				k.Parts++
			}
			*part, k.Bytes = append(*part, row), k.Bytes+uint64(len(row.Row))
		}
	}
	keyframes.put(s, padded(r.Next), &k)
	r.Latest, r.Next = k, r.Next+1
	keyframeRanges.put(s, theWorkspace, &r)
}

// copyLive returns the live rows by id. Most of a large roster is packed, and so costs no encoding.
func (t *table[R]) copyLive(s *State) (live []exportedRow) {
	held := t.cache(s).rows
	for _, id := range slices.Sorted(maps.Keys(held)) {
		if entry := held[id]; entry.packed != nil {
			live = append(live, exportedRow{t.name, id, entry.packed})
		} else if t.isLive(entry.row) {
			live = append(live, exportedRow{t.name, id, wire.JSON(entry.row)})
		}
	}
	return live
}

// supersede is told of each change to a row. It keeps the old version if that ended before the latest keyframe.
func (t *table[R]) supersede(s *State, id string, old, row *R) {
	if t.past.trail == nil || old == nil || row == nil || t.isLive(old) || s.past != nil {
		return
	}
	r, trail := s.keyframeRange(), t.past.trail(old)
	if len(trail) == 0 || trail[len(trail)-1] > r.Latest.At.Sequence || r.Oldest == r.Next || t.past.unseen != nil && t.past.unseen(old, row) {
		return
	}
	supersededRows.put(s, padded(r.NextSuperseded), &exportedRow{t.name, id, wire.JSON(old)})
	r.NextSuperseded++
	keyframeRanges.put(s, theWorkspace, &r)
}

// forgetPast drops the keyframes from before a sequence, and with them every moment that starts from one.
func (s *State) forgetPast(before uint64) {
	r := s.keyframeRange()
	needed := r.NextSuperseded
	for ; r.Oldest < r.Next; r.Oldest++ {
		k := keyframes.get(s, padded(r.Oldest))
		if k == nil {
			return // The read failed, and the State has its error.
		} else if k.At.Sequence >= before {
			needed = k.Superseded
			break
		}
		for part := range k.Parts {
			keyframeParts.remove(s, partID(r.Oldest, part))
		}
		keyframes.remove(s, padded(r.Oldest))
	}
	for ; r.OldestSuperseded < needed; r.OldestSuperseded++ {
		supersededRows.remove(s, padded(r.OldestSuperseded))
	}
	if r.Next > 0 {
		keyframeRanges.put(s, theWorkspace, &r)
	}
}
