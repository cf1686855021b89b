package httpapi

import (
	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/projections"
)

func workspaceAdminRoutes() []Route {
	return []Route{
		List(Route{
			Pattern: "GET /v1/workspaces", Name: "list-workspaces", Access: Anyone,
			Summary: "List the workspaces, oldest first. It needs the server's admin token",
		}, listWorkspaces),
		Data(Route{
			Pattern: "DELETE /v1/workspaces/{workspace}", Name: "remove-workspace", Access: Anyone,
			Summary: "Delete a workspace in which nothing runs, with its log and its tokens. It needs the server's admin token",
			Query:   []Param{{Name: "damaged", Kind: Flag, Doc: "Remove it even if its log is damaged, and so cannot show whether agents run."}},
		}, removeWorkspace),
	}
}

func errNotAdmin() error {
	return fault.New(fault.Unauthorized, "this needs the server's admin token: MUSTER_ADMIN_TOKEN, or else the file admin-token in its data directory")
}

func listWorkspaces(c *Call) (list projections.List[api.ListedWorkspace], err error) {
	if !c.IsAdmin() {
		return list, errNotAdmin()
	}
	list.Items, err = c.api.cfg.Tenants.List(c.Context())
	return list, err
}

func removeWorkspace(c *Call) (api.Workspace, error) {
	if !c.IsAdmin() {
		return api.Workspace{}, errNotAdmin()
	}
	entry, err := c.api.cfg.Tenants.Directory().Find(c.Context(), c.Path("workspace"))
	if err == nil {
		err = c.api.cfg.Tenants.Remove(c.Context(), entry, c.Flag("damaged"))
	}
	if err == nil {
		c.Log(zerolog.InfoLevel).Str("workspace", entry.ID).Str("name", entry.Name).Msg("removed a workspace")
	}
	return workspaceView(entry, err)
}

// Forget drops the API's counts for a workspace that has been removed.
func (a *API) Forget(workspaceID string) {
	a.load.connections.Forget(workspaceID)
	a.load.requests.Forget(workspaceID)
	a.load.urgent.Forget(workspaceID)
	a.load.refusals.Forget(workspaceID)
	a.memory.bodies.Forget(workspaceID)
	a.memory.replies.Forget(workspaceID)
}
