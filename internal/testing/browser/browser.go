// Package browser uses the dashboard in a headless Chromium, for tests.
//
//	p := browser.Open(t, w.Server.URL)
//	p.SignIn(w.Key)
//	p.Sees("tr", "alpha", "Ready")
//
// Tests that run at the same time share one browser, and each page has storage and connections
// of its own. An uncaught error in a page, or a breach of its content policy, fails its test.
package browser

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
)

// patience is how long one step may take on a busy machine.
const patience = 90 * time.Second

// shared is the browser, which runs while any page is open.
var shared struct {
	sync.Mutex
	pages int
	ctx   context.Context
	stop  func()
}

// Require skips the test if there is no Chromium, or fails it in CI. It returns the browser's path.
func Require(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("CI must test the dashboard, and chromium is not on PATH")
	}
	t.Skip("the dashboard is tested in Chromium, which is not on PATH")
	return ""
}

// use returns the shared browser, and keeps it running until the test ends.
func use(t testing.TB) context.Context {
	t.Helper()
	path := Require(t)
	shared.Lock()
	defer shared.Unlock()
	if shared.pages == 0 {
		options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
			chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
			chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it will not start otherwise
			chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
			chromedp.Flag("hide-scrollbars", true),
			// The first two are chromedp's. With the rest on, each window starts processes to draw a toolbar that nobody sees.
			chromedp.Flag("disable-features", "Translate,BlinkGenPropertyTrees,InitialWebUI,PreloadTopChromeWebUI,WebUIReloadButton,"+
				"WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup"),
			// A headless browser finds no mouse, and would tell the page that nothing can hover.
			chromedp.Flag("blink-settings", "primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"),
		})
		ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)
		ctx, closeTab := chromedp.NewContext(ctx)
		shared.ctx, shared.stop = ctx, func() { closeTab(); stopProcess() }
		// The browser lives as long as the context of its first action.
		if err := chromedp.Do(ctx); err != nil {
			shared.stop()
			t.Fatal(err)
		}
	}
	shared.pages++
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		if shared.pages--; shared.pages == 0 {
			shared.stop()
		}
	})
	return shared.ctx
}

// Open shows an address in a new page, at the width of a laptop. The page accepts any certificate.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(use(t), chromedp.WithNewBrowserContext(), chromedp.WithNewWindow(true))
	messages := chromedp.Console(ctx) // this opens the tab, which lives as long as ctx
	var reading sync.WaitGroup
	reading.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type == chromedp.ConsoleException || message.Source == "security" && message.Type == "error" {
				t.Errorf("the page has a fault at %s:%d: %s", message.URL, message.Line+1, message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
	})
	p := &Page{t: t, ctx: ctx}
	p.Do("preparing the page",
		command(emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}),
		command(security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))
	p.Wide()
	p.Do("opening "+url, chromedp.Navigate(url))
	return p
}
