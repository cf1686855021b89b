package node

import (
	"cmp"
	"os"
	"regexp"
	"sync"

	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

const receiptFile = "receipt"

// fitsHeader keeps a damaged file from making a request that cannot be sent.
var fitsHeader = regexp.MustCompile(`^[!-~]+$`)

const maxReceiptBytes = 1000

// receipt is the server's latest signed position in its log. The node presents it on each new link, so that a
// server which has lost the end of its log finds out before it acts.
type receipt struct {
	path string

	mu            sync.Mutex
	latest, saved string
}

func loadReceipt(path string) *receipt {
	data, _ := shim.ReadBytes(path) // Without one, the node has nothing to show.
	r := &receipt{path: path}
	if len(data) <= maxReceiptBytes && fitsHeader.Match(data) {
		r.latest, r.saved = string(data), string(data)
	}
	return r
}

func (r *receipt) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = cmp.Or(text, r.latest)
}

func (r *receipt) header() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.latest, wire.NoReceipt)
}

// save writes the receipt without syncing. If it is lost or torn, the node is only less able to reveal a cut log.
func (r *receipt) save() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.latest != r.saved && os.RemoveAll(r.path) == nil && os.WriteFile(r.path, []byte(r.latest), 0o600) == nil {
		r.saved = r.latest
	}
}
