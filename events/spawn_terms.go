package events

// Limits bound one agent. Its shim holds them, so they hold while the server and
// the node's daemon are away. Zero leaves a limit to the harness.
type Limits struct {
	// MaxRunMs bounds the time from the start of the process.
	MaxRunMs int64 `json:"max_run_ms,omitempty"`
	// MaxIdleMs bounds the time with no output and no activity. Time at a question does not count.
	MaxIdleMs int64 `json:"max_idle_ms,omitempty"`
	// MaxMemoryMB bounds the memory of the process and all of its descendants.
	MaxMemoryMB int64 `json:"max_memory_mb,omitempty"`
}

// Worktree names a git worktree for an agent to run in. Its first use makes it.
type Worktree struct {
	// Repo is one of the repositories that a node's operator has listed.
	Repo string `json:"repo"`
	// Name is that of the worktree and of its branch.
	Name string `json:"name"`
	// Base is the commit or branch that a new worktree starts from.
	Base string `json:"base,omitempty"`
}

// Labels are a caller's strings by name, by which agents and invocations can be selected.
type Labels map[string]string

// Get returns a label's value, or "". l may be nil.
func (l *Labels) Get(name string) string {
	if l == nil {
		return ""
	}
	return (*l)[name]
}

// Includes reports whether l has every one of the wanted labels.
func (l Labels) Includes(wanted Labels) bool {
	for name, value := range wanted {
		if has, ok := l[name]; !ok || has != value {
			return false
		}
	}
	return true
}
