package server

import (
	"context"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/server/httpapi"
)

const (
	headerTimeout = 10 * time.Second
	// requestTimeout bounds the arrival of a whole request. It does not bound a wait or a stream.
	requestTimeout = 30 * time.Second
	// idleTimeout is longer than that of most clients and proxies, so that it is they who close a connection.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// drainTimeout is how long the requests in progress have once the server stops.
	drainTimeout = 5 * time.Second
)

// openAPIRoute is not among httpapi's own, because the document is generated from those.
var openAPIRoute = httpapi.Raw(httpapi.Route{Pattern: "GET /openapi.json", Access: httpapi.Anyone}, func(c *httpapi.Call) error {
	http.ServeContent(c.Writer, c.Request, "openapi.json", time.Time{}, strings.NewReader(muster.OpenAPI))
	return nil
})

func (s *Server) serveHTTP(handler http.Handler) {
	// Clients keep spare connections that have sent nothing, and Shutdown would wait five seconds for those.
	var unused sync.Map
	server := &http.Server{
		Handler: handler, ErrorLog: log.New(s.cfg.Log, "", 0),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				unused.Store(conn, nil)
			} else {
				unused.Delete(conn)
			}
		},
	}
	go func() {
		s.end(server.Serve(s.listener))
		for conn := range unused.Range {
			conn.(net.Conn).Close()
		}
	}()
	s.onStop(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			server.Close()
		}
	})
}
