package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/projections"
)

var jobsGauge = prometheus.NewDesc("muster_jobs", "Jobs, by their present status.", []string{"status"}, nil)

func init() {
	for _, status := range jobrow.Statuses {
		zeros[series{jobsGauge, string(status), ""}] = 0
	}
}

func countJobs(store *projections.Store, into map[series]int) error {
	counts, err := store.JobRows().Counts()
	for _, status := range jobrow.Statuses {
		into[series{jobsGauge, string(status), ""}] = *jobrow.Count(&counts, status)
	}
	return err
}

// jobMetrics count what happens to jobs.
type jobMetrics struct {
	ended       *prometheus.CounterVec
	waitSeconds prometheus.Histogram
}

func newJobMetrics(with promauto.Factory) jobMetrics {
	m := jobMetrics{
		ended: with.NewCounterVec(prometheus.CounterOpts{Name: "muster_jobs_ended_total", Help: "Ends of jobs, by status."}, []string{"status"}),
		waitSeconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "muster_job_wait_seconds", Help: "Time that a job waited before an attempt began.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 13),
		}),
	}
	for _, status := range jobrow.Statuses {
		if status.Ended() {
			m.ended.WithLabelValues(string(status))
		}
	}
	return m
}

func (m jobMetrics) count(e events.Event) {
	switch d := e.Data.(type) {
	case *events.JobAttemptStarted:
		m.waitSeconds.Observe((time.Duration(d.WaitedMs) * time.Millisecond).Seconds())
	case *events.JobEnded:
		m.ended.WithLabelValues(string(d.Status)).Inc()
	}
}
