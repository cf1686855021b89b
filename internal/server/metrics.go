package server

import (
	"net/http"
	"time"

	"github.com/muster/muster/internal/server/httpapi"
)

// metricsRoute needs no token: it shows only totals, and a scraper should not hold one that can do more.
func (s *Server) metricsRoute() httpapi.Route {
	scrape := s.metrics.Handler()
	return httpapi.Raw(httpapi.Route{Pattern: "GET /metrics", Access: httpapi.Anyone}, func(c *httpapi.Call) error {
		// A scraper that stops reading would keep one of the few places for a scrape.
		if err := http.NewResponseController(c.Writer).SetWriteDeadline(time.Now().Add(s.cfg.WriteTimeout)); err != nil {
			return err
		}
		scrape.ServeHTTP(c.Writer, c.Request)
		return nil
	})
}
