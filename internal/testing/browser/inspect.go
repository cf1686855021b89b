package browser

import (
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// axeVariable names the script of axe-core, as e2e/dashboard/install-axe prints it.
const axeVariable = "MUSTER_AXE"

// Wide gives the page the window of a laptop.
func (p *Page) Wide() {
	p.t.Helper()
	p.Do("widening the window", chromedp.EmulateViewport(1360, 800))
}

// Phone gives the page the window of a phone, 390 pixels wide.
func (p *Page) Phone() {
	p.t.Helper()
	p.Do("narrowing the window", chromedp.EmulateViewport(390, 844))
}

// Dark chooses the system's dark setting, or its light one.
func (p *Page) Dark(dark bool) {
	p.t.Helper()
	scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: "light"}
	if dark {
		scheme.Value = "dark"
	}
	p.Do("changing the colours", command(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}}))
}

// Zone puts the page in a time zone, such as "Europe/Berlin".
func (p *Page) Zone(name string) {
	p.t.Helper()
	p.Do("changing the time zone", command(emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: name}))
}

// Inspect checks what the page shows, on a phone and on a laptop, and leaves it wide. Nothing may be cut or
// need sideways scrolling. If axe-core is installed, it must find nothing serious, in light or in dark.
// If MUSTER_SHOTS names a directory, pictures are saved there.
func (p *Page) Inspect(name string) {
	p.t.Helper()
	p.Phone()
	p.Fits()
	p.Shot(name + "-phone")
	p.accessible(name + " on a phone")
	p.Dark(true)
	p.Shot(name + "-phone-dark")
	p.Wide()
	p.Fits()
	p.Shot(name + "-dark")
	p.accessible(name + " in dark")
	p.Dark(false)
	p.Shot(name)
	p.accessible(name + " in light")
}

// Fits fails the test if the page scrolls sideways, or if an element hides some of its text.
// A box that scrolls hides nothing. SVG is not examined.
func (p *Page) Fits() {
	p.t.Helper()
	// A view may have to be drawn again for a window that has just changed its size.
	cut := p.Eval(`new Promise(function check(done, _, deadline = Date.now() + 30_000) {
		const cut = [document.documentElement, ...document.querySelectorAll("body *:not(svg, svg *, input, textarea, select, .unseen)")]
			.filter(e => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 0)
			.filter(e => e === document.documentElement || ["hidden", "clip"].includes(getComputedStyle(e).overflowX))
			.map(e => e.cloneNode().outerHTML + " needs " + e.scrollWidth + " px and has " + e.clientWidth).join("\n");
		cut && Date.now() < deadline ? setTimeout(check, 100, done, _, deadline) : done(cut);
	})`)
	if cut != "" {
		p.t.Errorf("at %s, something is cut:\n%s", p.Eval("location.hash"), cut)
	}
}

func (p *Page) accessible(what string) {
	p.t.Helper()
	path := os.Getenv(axeVariable)
	if path == "" {
		p.t.Logf("%s: the accessibility check is skipped, as it needs axe-core: export %s=$(e2e/dashboard/install-axe)", what, axeVariable)
		return
	}
	if p.Eval("typeof axe") == "undefined" {
		script, err := os.ReadFile(path)
		if err != nil {
			p.t.Fatal(err)
		}
		run(p, "loading axe-core", chromedp.Evaluate[bool](string(script)+"\n;true"))
	}
	found := p.Eval(`axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations
		.filter(v => v.impact === "serious" || v.impact === "critical")
		.flatMap(v => v.nodes.slice(0, 3).map(node => v.id + ": " + node.html.slice(0, 200) + "\n" + node.failureSummary)).join("\n"))`)
	if found != "" {
		p.t.Errorf("%s is not accessible:\n%s", what, found)
	}
}

// Shot saves a picture of the whole page, if MUSTER_SHOTS names a directory.
func (p *Page) Shot(name string) {
	p.t.Helper()
	dir := os.Getenv("MUSTER_SHOTS")
	if dir == "" {
		return
	}
	picture := run(p, "taking a picture", chromedp.FullScreenshot(100))
	if err := os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600); err != nil {
		p.t.Fatal(err)
	}
}
