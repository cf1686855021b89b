package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

// Idle is the result of [Fleet.MeasureIdle].
type Idle struct {
	Nodes  int `json:"nodes"`
	Agents int `json:"agents"`
	// ServerMiB is the most resident memory that the server's metrics showed.
	ServerMiB float64 `json:"server_mib"`
	// RelinkMs is from the drop of all links until the last node had registered again.
	RelinkMs float64 `json:"relink_ms"`
	// FalseOffline counts the nodes that were marked offline. Each is also an error.
	FalseOffline int `json:"false_offline"`
	Run
}

// MeasureIdle holds a fleet that only heartbeats. Half-way through, every node loses its link at once.
func (f *Fleet) MeasureIdle(ctx context.Context) (Idle, error) {
	w := f.workspace
	result := Idle{Run: Run{Workspace: w.name}}
	hold := func() error {
		w.say("Holding the fleet for %s", w.For/2)
		return pause(ctx, w.For/2)
	}
	relink := func() error {
		w.say("Dropping every link")
		defer func(began time.Time) { result.RelinkMs = milliseconds(time.Since(began)) }(time.Now())
		return f.relink(ctx)
	}
	for _, phase := range []func() error{hold, relink, hold} {
		if err := phase(); err != nil {
			return result, err
		}
		resident, err := w.serverMiB(ctx)
		if err != nil {
			return result, fmt.Errorf("reading the server's metrics: %w", err)
		}
		result.ServerMiB = max(result.ServerMiB, resident)
	}

	onlineSince := map[string]time.Time{}
	for _, n := range f.nodes {
		onlineSince[n.ID] = *n.onlineSince.Load()
	}
	listed, err := w.Client.Nodes(ctx, client.NodeQuery{})
	for _, n := range listed.Items {
		result.Nodes, result.Agents = result.Nodes+1, result.Agents+n.ActiveAgents
		if n.Status != api.NodeOnline || !n.StatusSince.Equal(onlineSince[n.ID]) {
			result.FalseOffline++
			result.fail(fmt.Errorf("%s was marked offline", n.Name))
		}
	}
	if err == nil && result.Agents != w.Config.Agents {
		result.fail(fmt.Errorf("the nodes hold %d agents, and the server shows %d", w.Config.Agents, result.Agents))
	}
	return result, err
}

// serverMiB returns 0 for a server whose system does not report its memory.
func (w *workspace) serverMiB(ctx context.Context) (float64, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, w.url+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	scrape, err := w.httpClient().Do(req)
	if err != nil {
		return 0, err
	}
	defer scrape.Body.Close()
	if scrape.StatusCode != http.StatusOK {
		return 0, errors.New(scrape.Status)
	}
	lines := bufio.NewScanner(scrape.Body)
	for lines.Scan() {
		if value, found := strings.CutPrefix(lines.Text(), "process_resident_memory_bytes "); found {
			bytes, err := strconv.ParseFloat(value, 64)
			return math.Round(bytes / (1 << 20)), err
		}
	}
	return 0, lines.Err()
}
