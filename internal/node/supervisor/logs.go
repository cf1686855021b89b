package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/wire"
)

const (
	chunkBytes = 64 << 10
	maxLogWait = time.Minute

	// The logs of exited agents are kept within both bounds, and the oldest go first.
	keptLogs     = 1000
	keptLogBytes = 1 << 30
)

// ReadLog answers a request for part of a log. `held` is the agent, or nil if it has been forgotten. Any goroutine
// may call it.
func (s *Supervisor) ReadLog(ctx context.Context, req wire.LogsRequest, held *Agent) *wire.LogsChunk {
	missing := &wire.LogsChunk{ReadID: req.ReadID, Failure: fault.New(fault.NotFound, "the node has no log of agent %.64q: it keeps those of the last %d that exited", req.AgentID, keptLogs)}
	if !validID(req.AgentID) {
		return missing
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(min(req.WaitMs, maxLogWait.Milliseconds()))*time.Millisecond)
	defer cancel()
	for offset := req.Offset; ; {
		// This is asked before the read, or the last output could fall between the two.
		finished := held == nil || held.logFinished()
		chunk, err := agentlog.Read(s.logDir(req.AgentID), offset, chunkBytes)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return missing
		case err != nil:
			return &wire.LogsChunk{ReadID: req.ReadID, Failure: fault.From(err)}
		case len(chunk.Data) > 0 || finished || ctx.Err() != nil:
			return &wire.LogsChunk{ReadID: req.ReadID, Offset: chunk.Offset, Data: chunk.Data, Ended: finished && chunk.Last}
		}
		offset = chunk.Offset
		if held.shim.AwaitOutput(ctx, offset) != nil { // The shim is starting or ending.
			select {
			case <-held.shimGone:
			case <-ctx.Done():
			case <-time.After(retryAfter):
			}
		}
	}
}

func (a *Agent) logFinished() bool {
	select {
	case <-a.shimGone:
		return true
	default:
		return false
	}
}

// archive is the logs of exited agents, oldest first.
type archive struct {
	logs  []archived
	bytes int64
}

type archived struct {
	dir   string
	bytes int64
}

// load takes the logs in the order of their names, which for agent ids is that of their starts.
func (ar *archive) load(dir string, held []*Agent) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && !slices.ContainsFunc(held, func(a *Agent) bool { return a.AgentID == entry.Name() }) {
			ar.add(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

// remove takes back the log of an agent that turns out not to have exited.
func (ar *archive) remove(dir string) {
	if i := slices.IndexFunc(ar.logs, func(l archived) bool { return l.dir == dir }); i >= 0 {
		ar.bytes -= ar.logs[i].bytes
		ar.logs = slices.Delete(ar.logs, i, i+1)
	}
}

func (ar *archive) add(dir string) {
	size := agentlog.Size(dir)
	ar.logs, ar.bytes = append(ar.logs, archived{dir, size}), ar.bytes+size
	for len(ar.logs) > keptLogs || ar.bytes > keptLogBytes && len(ar.logs) > 1 {
		os.RemoveAll(ar.logs[0].dir)
		ar.logs, ar.bytes = ar.logs[1:], ar.bytes-ar.logs[0].bytes
	}
}
