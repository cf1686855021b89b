package projections

import "github.com/muster/muster/internal/wire"

const (
	// maxPageBytes is about the size at which a page ends, however few items it has.
	maxPageBytes = 4 << 20
	// maxListsAtOnce bounds the lists that one Store builds at a time, and so their memory. More wait.
	maxListsAtOnce = 8
)

// overweight adds the size of newly appended items to the page's total, and reports whether the page is now full.
func (l *List[T]) overweight() bool {
	for ; l.weighed < len(l.Items); l.weighed++ {
		l.bytes += len(wire.JSON(&l.Items[l.weighed]))
	}
	return l.bytes >= maxPageBytes
}
