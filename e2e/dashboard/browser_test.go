package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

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
