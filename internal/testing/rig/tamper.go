package rig

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"

	"github.com/coder/websocket"

	"github.com/muster/muster/internal/wire"
)

// A Tamperer sees each frame of a node's link, in both directions and from
// several goroutines. It may change the frame, and answer its sender. It returns
// whether to pass the frame on.
type Tamperer func(f wire.Frame, answer func(wire.Frame)) (pass bool)

// Tamper returns a URL for this server at which node links pass through tamper.
// With it a real node can be made to swallow dispatches, or to lie.
func (s *Server) Tamper(tamper Tamperer) string {
	s.rig.T.Helper()
	target, err := url.Parse(s.URL)
	s.rig.must(err)
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(target))
	routes.HandleFunc(wire.Path, func(w http.ResponseWriter, r *http.Request) {
		header := http.Header{"Authorization": r.Header["Authorization"], "User-Agent": r.Header["User-Agent"]}
		server, _, err := websocket.Dial(r.Context(), s.URL+r.URL.RequestURI(), &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // the library closes it
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		node, err := websocket.Accept(w, r, nil)
		if err != nil {
			_ = server.CloseNow()
			return
		}
		go relay(r.Context(), server, node, tamper)
		relay(r.Context(), node, server, tamper)
	})
	proxy := httptest.NewServer(routes)
	s.rig.T.Cleanup(proxy.Close)
	return proxy.URL
}

func relay(ctx context.Context, from, to *websocket.Conn, tamper Tamperer) {
	send := func(conn *websocket.Conn, f wire.Frame) {
		_ = conn.Write(ctx, websocket.MessageText, wire.Encode(f)) // a failure ends the reader of that side
	}
	from.SetReadLimit(wire.MaxFrameBytes)
	for _, data, err := from.Read(ctx); err == nil; _, data, err = from.Read(ctx) {
		if f, bad := wire.Decode(data); bad == nil && tamper(f, func(answer wire.Frame) { send(from, answer) }) {
			send(to, f)
		}
	}
	_ = to.CloseNow()
}
