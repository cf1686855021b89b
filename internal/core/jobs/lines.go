package jobs

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/muster/muster/events"
)

// line is something that jobs wait for: a needed job by its id, a group by its
// name, or a node by the kind of spawn. The zero line is none.
type line struct {
	reason events.WaitReason
	name   string
}

// waitName marks the lines of jobs that wait for an agent's name to be free. The log records that as waiting for a
// node.
const waitName events.WaitReason = "name"

func nameLine(agentName string) line { return line{waitName, agentName} }

// lines holds every waiting job, by line and then by id, which is oldest first.
type lines struct{ spots *btree.BTreeG[spot] }

type spot struct {
	line
	jobID string
}

func newLines() lines {
	less := func(a, b spot) bool {
		return cmp.Or(cmp.Compare(a.reason, b.reason), cmp.Compare(a.name, b.name), cmp.Compare(a.jobID, b.jobID)) < 0
	}
	return lines{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (l lines) move(jobID string, from, to line) {
	l.spots.Delete(spot{from, jobID})
	if to != (line{}) {
		l.spots.Set(spot{to, jobID})
	}
}

// all yields the jobs in a line. None may move meanwhile.
func (l lines) all(in line) iter.Seq[string] {
	return func(yield func(string) bool) {
		l.spots.Ascend(spot{line: in}, func(s spot) bool { return s.line == in && yield(s.jobID) })
	}
}

// head returns the oldest job in a line, or "".
func (l lines) head(in line) string {
	for jobID := range l.all(in) {
		return jobID
	}
	return ""
}

// ahead returns the head of a line if that is older than a job, or else "".
func (l lines) ahead(in line, jobID string) string {
	if head := l.head(in); head < jobID {
		return head
	}
	return ""
}

// heads returns the head of every line with this reason, oldest first. It skips the rest of each line.
func (l lines) heads(reason events.WaitReason) (heads []string) {
	it := l.spots.Iter()
	defer it.Release()
	for from := (line{reason: reason}); it.Seek(spot{line: from}) && it.Item().reason == reason; from.name = it.Item().name + "\x00" {
		heads = append(heads, it.Item().jobID)
	}
	slices.Sort(heads)
	return heads
}
