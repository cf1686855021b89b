package metrics

import (
	"net/http"
	"strconv"
)

// CountRequests wraps a handler that routes with an [http.ServeMux], whose patterns are the route label.
func (m *Metrics) CountRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		counted := &countedWriter{ResponseWriter: w, metrics: m, request: r}
		next.ServeHTTP(counted, r)
		counted.count(http.StatusOK)
	})
}

// countedWriter counts a request as soon as it has a status, since a stream may stay open for days.
// promhttp's own wrapper counts at the end.
type countedWriter struct {
	http.ResponseWriter
	metrics *Metrics
	request *http.Request
	counted bool
}

func (w *countedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *countedWriter) WriteHeader(status int) {
	if status != http.StatusContinue {
		w.count(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *countedWriter) count(status int) {
	if w.counted {
		return
	}
	w.counted = true
	route := w.request.Pattern
	if status/100 == 3 { // ServeMux may give a redirect the caller's path as its pattern
		route = "redirect"
	}
	w.metrics.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
}
