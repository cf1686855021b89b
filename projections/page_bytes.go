package projections

import "github.com/muster/muster/api"

const (
	// maxPageBytes is about the size at which a page ends, however few items it has.
	maxPageBytes = 4 << 20
	// maxListsAtOnce bounds the lists that one Store builds at a time, and so their memory. More wait.
	maxListsAtOnce = 8
)

// overweight adds the items that are new to the page's size, and reports whether that is enough.
func (l *List[T]) overweight() bool {
	for ; l.weighed < len(l.Items); l.weighed++ {
		switch item := any(&l.Items[l.weighed]).(type) {
		case *api.Invocation:
			l.bytes += len(item.Input) + len(item.Output)
		case *api.Agent:
			for name, value := range item.Metadata {
				l.bytes += len(name) + len(value)
			}
			if item.Persona != nil {
				l.bytes += len(*item.Persona)
			}
			if item.Exit != nil {
				l.bytes += len(item.Exit.Result)
			}
		}
	}
	return l.bytes >= maxPageBytes
}
