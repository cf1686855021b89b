package dashboard_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/server/dashboard"
	"github.com/muster/muster/internal/server/httpapi"
)

func get(t *testing.T, target, etag string) *httptest.ResponseRecorder {
	t.Helper()
	api := httpapi.New(httpapi.Config{Stopping: t.Context()})
	api.Handle(dashboard.Routes()...)
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	request.Header.Set("If-None-Match", etag)
	reply := httptest.NewRecorder()
	api.ServeHTTP(reply, request)
	return reply
}

func eachFile(t *testing.T, check func(name, content string)) {
	t.Helper()
	static := os.DirFS("static")
	err := fs.WalkDir(static, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(static, name)
		check(name, string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheRootLeadsToThePage(t *testing.T) {
	for _, target := range []string{"/", "/ui"} {
		if reply := get(t, target, ""); reply.Code != http.StatusFound || reply.Header().Get("Location") != "./ui/" {
			t.Errorf("%s gave %d to %q", target, reply.Code, reply.Header().Get("Location"))
		}
	}
	if page := get(t, dashboard.Path, ""); !strings.Contains(page.Body.String(), "<title>muster</title>") {
		t.Errorf("the page is %d: %s", page.Code, page.Body)
	}
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	eachFile(t, func(name, content string) {
		reply := get(t, dashboard.Path+name, "")
		header := reply.Header()
		if reply.Code != http.StatusOK || reply.Body.String() != content {
			t.Errorf("%s gave %d, with %d bytes of %d", name, reply.Code, reply.Body.Len(), len(content))
		}
		if header.Get("Content-Type") == "" || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s leaves the browser to guess its type: %v", name, header)
		}
		policy := header.Get("Content-Security-Policy")
		for _, rule := range []string{"default-src 'none'", "frame-ancestors 'none'", "form-action 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(policy, rule) || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q, want %s and nothing unsafe", name, policy, rule)
			}
		}
	})
}

func TestABrowserKeepsAFileOnlyWhileItIsTheSame(t *testing.T) {
	first := get(t, "/ui/main.js", "").Header()
	if got := first.Get("Cache-Control"); got != "no-cache" {
		t.Errorf("Cache-Control is %q", got)
	}
	if got := get(t, "/ui/main.js", first.Get("ETag")).Code; got != http.StatusNotModified {
		t.Errorf("the same content gave %d", got)
	}
	if got := get(t, "/ui/api.js", first.Get("ETag")).Code; got != http.StatusOK {
		t.Errorf("other content gave %d", got)
	}
}

func TestWhatIsNotAFileIsNotFound(t *testing.T) {
	for _, target := range []string{"/ui/missing.js", "/ui/views", "/ui/views/", "/ui/..%2Fdashboard.go", "/elsewhere"} {
		if reply := get(t, target, ""); reply.Code != http.StatusNotFound || !strings.Contains(reply.Body.String(), `"not_found"`) {
			t.Errorf("%s gave %d: %s", target, reply.Code, reply.Body)
		}
	}
}

// With no build step, nothing else notices a misspelt import.
func TestEveryImportIsServed(t *testing.T) {
	imports, found := regexp.MustCompile(`(?m)^import .* from "(.*)";$`), 0
	eachFile(t, func(name, content string) {
		for _, match := range imports.FindAllStringSubmatch(content, -1) {
			found++
			if reply := get(t, path.Join(dashboard.Path, path.Dir(name), match[1]), ""); reply.Code != http.StatusOK {
				t.Errorf("%s imports %s, which gave %d", name, match[1], reply.Code)
			}
		}
	})
	if found == 0 {
		t.Error("no import was recognised")
	}
}
