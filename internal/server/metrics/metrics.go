// Package metrics counts what a server does, for Prometheus.
//
// Invariant: every label's values come from a list in muster's own code, never
// from a caller or a node. So the number of series is bounded, and a scrape shows
// nothing of any one workspace.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/webhooks"
)

const (
	customAction = "custom"
	completed    = "completed"
	// maxScrapes bounds the work that callers with no token can cause.
	maxScrapes = 4
)

// Metrics are one server's.
type Metrics struct {
	registry *prometheus.Registry
	fleet    *fleet
	jobs     jobMetrics

	commitFailures               prometheus.Counter
	commitSeconds, commitEvents  prometheus.Histogram
	invocations, exits, requests *prometheus.CounterVec
}

// New returns metrics that are all at zero.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		registry: registry, fleet: new(fleet), jobs: newJobMetrics(with),
		commitFailures: with.NewCounter(prometheus.CounterOpts{Name: "muster_commit_failures_total", Help: "Commits that the log refused, or did not answer."}),
		commitSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "muster_commit_duration_seconds", Help: "Time to store a commit in the log.", Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14),
		}),
		commitEvents: with.NewHistogram(prometheus.HistogramOpts{
			Name: "muster_commit_events", Help: "Events in a commit.", Buckets: prometheus.ExponentialBuckets(1, 4, 6),
		}),
		invocations: counters("muster_invocations_total", "Invocations that ended, by action and by \"completed\" or the failure's code.", "action", "outcome"),
		exits:       counters("muster_agent_exits_total", "Agents that exited, by reason.", "reason"),
		requests:    counters("muster_http_requests_total", "HTTP requests that were answered, by route and status.", "route", "status"),
	}
	with.NewGauge(prometheus.GaugeOpts{Name: "muster_build_info", Help: "1, with the server's version.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	registry.MustRegister(m.fleet, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	// increase() misses the first count of a series that did not exist at zero.
	for _, action := range []string{events.ActionSpawn, events.ActionRelease, customAction} {
		m.invocations.WithLabelValues(action, completed)
	}
	for _, reason := range []events.ExitReason{
		events.ExitCompleted, events.ExitCrashed, events.ExitReleased, events.ExitSpawnFailed, events.ExitDeregistered, events.ExitMissing, events.ExitNodeLost,
		events.ExitOwnerExited,
	} {
		m.exits.WithLabelValues(string(reason))
	}
	return m
}

// Handler answers a scrape. A workspace that cannot be read costs only its own gauges.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError})
}

// Commit counts an append to a log, and if it succeeded, what it held.
func (m *Metrics) Commit(commit []events.Event, took time.Duration, err error) {
	if err != nil {
		m.commitFailures.Inc()
		return
	}
	m.commitSeconds.Observe(took.Seconds())
	m.commitEvents.Observe(float64(len(commit)))
	for _, e := range commit {
		m.jobs.count(e)
		switch d := e.Data.(type) {
		case *events.InvocationCompleted:
			m.invocations.WithLabelValues(actionLabel(d.Action), completed).Inc()
		case *events.InvocationFailed:
			m.invocations.WithLabelValues(actionLabel(d.Action), codeLabel(d.Failure.Code)).Inc()
		case *events.AgentExited:
			m.exits.WithLabelValues(string(d.Reason)).Inc()
		}
	}
}

func actionLabel(action string) string {
	switch action {
	case events.ActionSpawn, events.ActionRelease, events.ActionPrompt, events.ActionAnswer, events.ActionInterrupt:
		return action
	}
	return customAction
}

func codeLabel(code fault.Code) string {
	if code != fault.Internal && code.Info().Status == http.StatusInternalServerError { // not a code of this release
		return "other"
	}
	return string(code)
}

// WatchDamage publishes the number of workspaces whose logs have lost events.
func (m *Metrics) WatchDamage(count func() int) {
	opts := prometheus.GaugeOpts{Name: "muster_damaged_workspaces", Help: "Workspaces whose logs are known to have lost events."}
	m.registry.MustRegister(prometheus.NewGaugeFunc(opts, func() float64 { return float64(count()) }))
}

// WatchWebhooks publishes the counters of the server's webhook deliveries.
func (m *Metrics) WatchWebhooks(c *webhooks.Counters) {
	publish := func(name, help string, labels prometheus.Labels, count *atomic.Uint64) {
		opts := prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels}
		m.registry.MustRegister(prometheus.NewCounterFunc(opts, func() float64 { return float64(count.Load()) }))
	}
	for outcome, count := range map[string]*atomic.Uint64{"delivered": &c.Delivered, "failed": &c.Failed} {
		publish("muster_webhook_attempts_total", "Attempts to deliver a webhook, by outcome.", prometheus.Labels{"outcome": outcome}, count)
	}
	publish("muster_webhook_refusals_total", "Failed attempts whose address was not allowed.", nil, &c.Refused)
	publish("muster_webhook_dead_letters_total", "Events that ran out of tries.", nil, &c.DeadLetters)
	publish("muster_webhook_stalls_total", "Consumers that were replaced because they withheld events.", nil, &c.Stalls)
}
