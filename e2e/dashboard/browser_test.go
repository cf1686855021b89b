package dashboard_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/browser"
	"github.com/muster/muster/internal/testing/rig"
)

// open starts a server, and shows its root in a page of the browser.
func open(t *testing.T, serveFlags ...string) (*rig.Workspace, *browser.Page) {
	t.Helper()
	browser.Require(t)
	w := rig.Start(t, serveFlags...)
	return w, browser.Open(t, w.Server.URL)
}

// fillSpawn opens the dialog for a spawn, and fills it in for a shell script.
func fillSpawn(p *browser.Page, name, script string) {
	p.Sees("#spawn")
	p.Press("s")
	p.Fill("[name=name]", name)
	p.Fill("[name=cli]", "sh")
	p.Fill("[name=args]", "-c\n"+script)
}

func spawn(p *browser.Page, name, script string) {
	fillSpawn(p, name, script)
	p.Activate("dialog .primary")
}

func closeDialog(p *browser.Page) {
	p.Press(kb.Escape)
	p.Gone("dialog")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// forwardTo returns a reverse proxy to whichever server a function names at the time.
func forwardTo(server func() string) *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(server(), "http://")
			r.SetXForwarded()
		},
		ErrorLog: log.New(io.Discard, "", 0), // a page that closes breaks its feed
	}
}

// serve runs a handler until the test ends. It must be called before the page that uses it is opened,
// since a server does not close while a page holds its feed.
func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// observer returns the token of a new observer.
func observer(t *testing.T, w *rig.Workspace, scopes ...string) string {
	t.Helper()
	made, err := w.Client.CreateObserverToken(w.Context(), api.NewObserverToken{Name: strings.Join(scopes, " "), Scopes: scopes})
	must(t, err)
	return made.Token
}
