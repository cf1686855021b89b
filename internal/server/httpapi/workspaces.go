package httpapi

import (
	"net/http"
	"reflect"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/directory"
)

func workspaceRoutes() []Route {
	return []Route{
		Data(Route{
			Pattern: "POST /v1/workspaces", Name: "create-workspace", Access: Anyone, Status: http.StatusCreated, Takes: reflect.TypeFor[api.NewWorkspace](),
			Summary: "Make a workspace. It needs the server's admin token, unless sign-up is open",
		}, createWorkspace),
		Data(Route{
			Pattern: "GET /v1/workspaces/by-name/{name}", Name: "find-workspace", Access: Anyone,
			Summary: "Find a workspace's id by its name",
		}, findWorkspace),
		Data(Route{
			Pattern: "GET /v1/workspace", Name: "get-workspace", Access: Only(events.TokenWorkspace, events.TokenAgent, events.TokenNode, events.TokenObserver),
			Summary: "Read the workspace that the token belongs to",
		}, getWorkspace),
	}
}

func createWorkspace(c *Call) (none api.CreatedWorkspace, _ error) {
	if !c.api.cfg.OpenSignup && !c.IsAdmin() {
		return none, fault.New(fault.Unauthorized, "making a workspace needs the server's admin token: MUSTER_ADMIN_TOKEN, or else the file admin-token in its data directory")
	}
	in, err := Decode[api.NewWorkspace](c)
	if err != nil {
		return none, err
	}
	entry, key, err := c.api.cfg.Tenants.Create(c.Context(), in.Name)
	return api.CreatedWorkspace{WorkspaceID: entry.ID, Name: entry.Name, APIKey: key, CreatedAt: entry.CreatedAt}, err
}

func findWorkspace(c *Call) (api.Workspace, error) {
	return workspaceView(c.api.cfg.Tenants.Directory().ByName(c.Context(), c.Path("name")))
}

func getWorkspace(c *Call) (api.Workspace, error) {
	return workspaceView(c.api.cfg.Tenants.Directory().ByID(c.Context(), c.Workspace.ID()))
}

func workspaceView(entry directory.Entry, err error) (api.Workspace, error) {
	return api.Workspace{ID: entry.ID, Name: entry.Name, CreatedAt: entry.CreatedAt}, err
}
