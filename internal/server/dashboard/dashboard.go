// Package dashboard serves the web page that shows a workspace.
//
// The page is the files in static/, as they are: there is no build step. They
// hold no data, so anyone may fetch them. What the page shows, it reads from
// the HTTP API with the token that its user gives it.
package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
)

// Path is where the dashboard is, on a server's HTTP address.
const Path = "/ui/"

// policy lets the page reach only its own server. Trusted Types makes the browser
// refuse innerHTML and its kin, so no mistake in a view can turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var static embed.FS

// Routes serve the page, and lead to it from the server's root.
func Routes() []httpapi.Route {
	public := func(pattern string, handle func(*httpapi.Call) error) httpapi.Route {
		return httpapi.Raw(httpapi.Route{Pattern: pattern, Access: httpapi.Anyone}, handle)
	}
	return []httpapi.Route{
		public("GET /{$}", redirect),
		public("GET /ui", redirect),
		public("GET "+Path+"{file...}", serveFile),
	}
}

// redirect is relative, as are the page's own addresses, so a proxy may put muster under a prefix.
func redirect(c *httpapi.Call) error {
	c.Writer.Header().Set("Location", "."+Path)
	c.Writer.WriteHeader(http.StatusFound)
	return nil
}

func serveFile(c *httpapi.Call) error {
	name := c.Request.PathValue("file")
	if name == "" {
		name = "index.html"
	}
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		return fault.New(fault.NotFound, "the dashboard has no file %.200q: it starts at %s", name, Path)
	}
	header := c.Writer.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	// The browser asks each time, so an upgrade never leaves it with a mix of old and new modules.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(c.Writer, c.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// contentTypes are fixed, where package mime would ask the host: a module with the wrong type does not run.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}
