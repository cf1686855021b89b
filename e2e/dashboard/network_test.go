package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/browser"
	"github.com/muster/muster/internal/testing/rig"
)

func TestBehindATLSProxyWithAPrefix(t *testing.T) {
	t.Parallel()
	browser.Require(t)
	w := rig.Start(t)
	front := httptest.NewUnstartedServer(http.StripPrefix("/fleet", forwardTo(func() string { return w.Server.URL })))
	front.EnableHTTP2 = true
	front.StartTLS()
	t.Cleanup(front.Close)
	p := browser.Open(t, front.URL+"/fleet/")
	p.SignIn(w.Key)
	p.Sees("#status", "Live")
	w.Node("alpha")
	p.Sees("tr", "alpha", "Ready")
	p.Activate("[data-key^=drain]")
	p.Sees("tr", "alpha", "Drained")
	// The browser asks the root for an icon if it has not yet read which one the page has.
	const elsewhere = `performance.getEntriesByType("resource").map(r => r.name).filter(url => !url.startsWith(location.origin + "/fleet/") && !url.endsWith("favicon.ico"))`
	if got := p.Eval("location.protocol + " + elsewhere); got != "https:" {
		t.Errorf("the page left its proxy: %s", got)
	}
}

func TestThePageOutlivesAFailover(t *testing.T) {
	t.Parallel()
	browser.Require(t)
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	w := c.Workspace("test")
	enrol := func(name string) {
		_, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: name})
		must(t, err)
	}
	enrol("before")
	owner := c.Owner(w)
	var chosen atomic.Pointer[rig.Server]
	chosen.Store(owner)
	balanced := browser.Open(t, serve(t, forwardTo(func() string { return chosen.Load().URL }).ServeHTTP))
	forwarded := browser.Open(t, c.Other(owner).URL)
	pages := []*browser.Page{balanced, forwarded}
	for _, p := range pages {
		p.SignIn(w.Key)
		p.Visit("nodes")
		p.Sees("tr", "before")
		p.Sees("#status", "Live")
		p.Eval("window.neverReloaded = true")
	}

	owner.Kill()
	balanced.Sees(".banner", "may be out of date")
	chosen.Store(c.Other(owner))
	enrol("after")
	for _, p := range pages {
		p.Sees("tr", "after")
		p.Sees("#status", "Live")
		p.Gone(".banner")
		if p.Eval("window.neverReloaded") != "true" {
			t.Error("the page was reloaded")
		}
	}
}
