package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/projections"
)

const ready = "ready"

var (
	workspacesGauge = prometheus.NewDesc("muster_workspaces", "Workspaces that this server writes.", nil, nil)
	linksGauge      = prometheus.NewDesc("muster_node_links", "Nodes that have a link to this server.", nil, nil)
	queueGauge      = prometheus.NewDesc("muster_queue_depth", "Inputs that wait to be decided, by queue.", []string{"queue"}, nil)
	nodesGauge      = prometheus.NewDesc("muster_nodes", "Nodes, by status and by \"ready\" or the reason why not.", []string{"status", "readiness"}, nil)
	agentsGauge     = prometheus.NewDesc("muster_agents", "Agents on the roster, by their node's status.", []string{"node_status"}, nil)
	openGauge       = prometheus.NewDesc("muster_open_invocations", "Invocations that have not ended, by status.", []string{"status"}, nil)
)

// series is a gauge with the values of its labels, of which it has at most two.
type series struct {
	gauge         *prometheus.Desc
	first, second string
}

// census is what a workspace's read models held at one position of its log.
type census struct {
	at     events.Cursor
	counts map[series]int
}

// fleet measures the workspaces when it is scraped, and so costs the writers nothing.
type fleet struct {
	workspaces sync.Map // *workspace.Workspace → *census
	scraping   sync.Mutex
}

// Watch has a workspace counted until ctx ends. It is a tenants.Service, so in a
// cluster each workspace is counted by its owner alone.
func (m *Metrics) Watch(ctx context.Context, w *workspace.Workspace) {
	m.fleet.workspaces.Store(w, new(census))
	defer m.fleet.workspaces.Delete(w)
	<-ctx.Done()
}

func (*fleet) Describe(out chan<- *prometheus.Desc) {
	for _, gauge := range []*prometheus.Desc{workspacesGauge, linksGauge, queueGauge, nodesGauge, agentsGauge, openGauge, jobsGauge} {
		out <- gauge
	}
}

// zeros are the series that are shown even when there is nothing to count.
var zeros = map[series]int{
	{workspacesGauge, "", ""}: 0, {linksGauge, "", ""}: 0,
	{queueGauge, "frames", ""}: 0, {queueGauge, "requests", ""}: 0, {queueGauge, "spawns", ""}: 0,
	{nodesGauge, api.NodeOnline, ready}: 0, {nodesGauge, api.NodeOffline, api.ReasonOffline}: 0,
	{agentsGauge, api.NodeOnline, ""}: 0, {agentsGauge, api.NodeOffline, ""}: 0,
	{openGauge, string(api.Pending), ""}: 0, {openGauge, string(api.Dispatched), ""}: 0,
}

func (f *fleet) Collect(out chan<- prometheus.Metric) {
	f.scraping.Lock()
	defer f.scraping.Unlock()
	total := maps.Clone(zeros)
	for key, value := range f.workspaces.Range {
		w, c := key.(*workspace.Workspace), value.(*census)
		if err := c.refresh(w.Store()); err != nil {
			out <- prometheus.NewInvalidMetric(nodesGauge, err)
			continue
		}
		for s, n := range c.counts {
			total[s] += n
		}
		p := w.Pressure()
		total[series{workspacesGauge, "", ""}]++
		total[series{linksGauge, "", ""}] += p.Links
		total[series{queueGauge, "frames", ""}] += p.Frames
		total[series{queueGauge, "requests", ""}] += p.Requests
		total[series{queueGauge, "spawns", ""}] += p.Spawns
	}
	for s, n := range total {
		labels := slices.DeleteFunc([]string{s.first, s.second}, func(label string) bool { return label == "" })
		out <- prometheus.MustNewConstMetric(s.gauge, prometheus.GaugeValue, float64(n), labels...)
	}
}

// refresh counts again if the log has moved.
func (c *census) refresh(store *projections.Store) error {
	at := store.Checkpoint()
	if at == c.at {
		return nil
	}
	nodes, err := store.Nodes()
	if err != nil {
		return err
	}
	counts := map[series]int{}
	for _, n := range nodes.Items {
		counts[series{nodesGauge, n.Status, cmp.Or(n.Reason, ready)}]++
		counts[series{agentsGauge, n.Status, ""}] += n.ActiveAgents
	}
	for _, status := range []api.InvocationStatus{api.Pending, api.Dispatched} {
		for page, more := (projections.Page{Limit: api.MaxPage}), true; more; more = page.Before != "" {
			open, err := store.Invocations(projections.InvocationFilter{Status: status}, page)
			if err != nil {
				return err
			}
			counts[series{openGauge, string(status), ""}] += len(open.Items)
			page.Before = open.Next
		}
	}
	if err := countJobs(store, counts); err != nil {
		return err
	}
	c.at, c.counts = at, counts
	return nil
}
