package events

// Rights say how far an agent's token reaches. Where they are absent, it reaches the whole workspace.
type Rights string

// The rights that an agent can have.
const (
	// RightsOwn: the agent itself, its descendants, and the work that they asked for. It may also send mail to its parent.
	RightsOwn Rights = "own"
	// RightsWorkspace: every agent and job of the workspace.
	RightsWorkspace Rights = "workspace"
)
