package cli_test

import (
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testing/rig"
)

func TestTheCommandLineAndANodeWorkThroughATLSProxy(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	backend, _ := url.Parse(w.Server.URL)
	proxy := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(backend))
	proxy.Config.ErrorLog = log.New(io.Discard, "", 0)
	proxy.StartTLS()
	defer proxy.Close()
	authority := w.WriteFile("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))

	if got := w.Muster("nodes", "--url", proxy.URL).Run(); got.Status != 1 || !strings.Contains(got.Stderr, "--ca-file") {
		t.Errorf("without the authority: status %d", got.Status)
	}
	w.Node("alpha", "--url", proxy.URL, "--ca-file", authority)
	if got := w.Muster("spawn", "sh", "--name", "w1", "--stable", "0", "--url", proxy.URL, "--ca-file", authority, "--", "-c", "true").Run(); got.Status != 0 {
		t.Errorf("with it: status %d", got.Status)
	}
}
