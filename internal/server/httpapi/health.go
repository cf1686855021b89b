package httpapi

// health is the answer of a probe that passes.
type health struct {
	Status string `json:"status"`
}

func healthRoutes() []Route {
	return []Route{
		Data(Route{
			Pattern: "GET /healthz", Name: "get-health", Access: Anyone,
			Summary: "Answer for as long as the process serves",
		}, func(*Call) (health, error) { return health{"ok"}, nil }),
		Data(Route{
			Pattern: "GET /readyz", Name: "get-readiness", Access: Anyone,
			Summary: "Answer 200 once the workspaces have read their logs, and 503 before that and while stopping",
		}, func(c *Call) (health, error) { return health{"ready"}, c.api.cfg.Ready() }),
	}
}
