package server_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/servertest"
)

type anyList = api.Envelope[[]json.RawMessage]

func getList(t *testing.T, w *servertest.Workspace, path string) (list anyList) {
	t.Helper()
	if body := w.Get(path).Body; json.Unmarshal([]byte(body), &list) != nil || !list.OK {
		t.Fatalf("%s: %s", path, body)
	}
	return list
}

func TestWholeListsArePagedOnRequest(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("acme")
	n := w.Node("box")
	for i := range 5 {
		name := fmt.Sprint("é &", 5-i)
		w.Spawn(n, name)
		w.Enrol(name)
		w.Observer(name, api.ScopeAgents)
		servertest.Data[api.Action](w.Post("/v1/actions", api.NewAction{Name: name, HandlerAgent: name}))
		servertest.Data[api.Pool](w.Post("/v1/pools", map[string]any{"name": name, "harnesses": []string{"sh"}, "max_nodes": 1}))
	}
	for _, path := range []string{"/v1/agents", "/v1/nodes/box/agents", "/v1/nodes", "/v1/observer-tokens", "/v1/actions", "/v1/pools"} {
		whole := getList(t, w, path)
		var paged []json.RawMessage
		for page := getList(t, w, path+"?limit=2"); ; page = getList(t, w, path+"?limit=2&before="+url.QueryEscape(page.Next)) {
			if paged = append(paged, page.Data...); len(page.Data) > 2 || page.Warnings != nil {
				t.Fatalf("%s: a page of two is %+v", path, page)
			} else if page.Next == "" {
				break
			}
		}
		if len(whole.Data) < 5 || whole.Next != "" || !slices.EqualFunc(whole.Data, paged, slices.Equal) {
			t.Errorf("%s is\n%s\nand in pages\n%s", path, whole.Data, paged)
		}
	}
}

func TestAListNeverIgnoresAFilterInSilence(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("acme")
	w.Identity("boss")
	for path, want := range map[string]string{
		"/v1/agents?labels=a%3Db":   `"labels" is not a parameter here, and was ignored: did you mean "label"?`,
		"/v1/invocations?ticket=T1": `"ticket" is not a parameter here, and was ignored`,
		"/v1/pools?label=a%3Db":     `"label" is not a parameter here, and was ignored`,
	} {
		if list := getList(t, w, path); list.Warnings == nil || strings.Join(*list.Warnings, "|") != want {
			t.Errorf("%s: got %v, want %s", path, list.Warnings, want)
		}
	}
	if list := getList(t, w, "/v1/agents?label=ticket=T1&status=all"); len(list.Data) != 0 || list.Warnings != nil {
		t.Errorf("a label that nothing has selects %+v", list)
	}
	for _, query := range []string{"label", "label=", "label=ticket", "label==T1", "label=a=1&label=a=2", "label=a=%00"} {
		w.Get("/v1/agents?"+query).Refused(fault.InvalidRequest, "label")
	}
	w.Get("/v1/usage?since=7").Refused(fault.InvalidRequest, "7d")
}
