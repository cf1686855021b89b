package workflowfile

import (
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// readJob reads a job's table, which has the job's fields and its spawn's side by side.
func readJob(key string, table value) api.JobInput {
	j := api.JobInput{Key: key}
	s, backoff := &j.Spawn, new(int64(api.DefaultBackoffMs))
	j.BackoffMs = backoff
	table.fields("a job", map[string]func(value){
		"needs":             list(&j.Needs),
		"when":              text(&j.When),
		"approval":          flag(&j.Approval),
		"attempts":          positive(&j.Attempts),
		"backoff":           duration(backoff),
		"retry_unconfirmed": flag(&j.RetryUnconfirmed),
		"keep_alive":        flag(&j.KeepAlive),
		"until":             text(&j.Until),
		"group":             text(&j.Group),
		"group_limit":       positive(&j.GroupLimit),

		"harness":      text(&s.Harness),
		"name":         text(&s.Name),
		"task":         text(&s.Task),
		"args":         arguments(&s.Args),
		"env":          texts(&s.Env),
		"labels":       texts(&s.Labels),
		"metadata":     metadata(&s.Metadata),
		"cwd":          text(&s.Cwd),
		"model":        text(&s.Model),
		"session_ref":  text(&s.SessionRef),
		"node":         text(&s.Node),
		"tags":         list(&s.Tags),
		"pool":         text(&s.Pool),
		"tier":         text(&s.Tier),
		"force_create": flag(&s.ForceCreate),
		"owned":        flag(&s.Owned),
		"deadline":     duration(&s.DeadlineMs),
		"max_run":      duration(&s.MaxRunMs),
		"max_idle":     duration(&s.MaxIdleMs),
		"max_memory":   size(&s.MaxMemoryMB),
		"worktree": func(v value) {
			s.Worktree = new(events.Worktree)
			v.fields("a worktree", map[string]func(value){"repo": text(&s.Worktree.Repo), "name": text(&s.Worktree.Name), "base": text(&s.Worktree.Base)})
			if s.Worktree.Repo == "" || s.Worktree.Name == "" {
				v.refuse("worktree needs a repo and a name")
			}
		},

		// The API's own spellings are taken too.
		"cli":           text(&s.Harness),
		"backoff_ms":    number(backoff),
		"deadline_ms":   number(&s.DeadlineMs),
		"max_run_ms":    number(&s.MaxRunMs),
		"max_idle_ms":   number(&s.MaxIdleMs),
		"max_memory_mb": number(&s.MaxMemoryMB),
	})
	given := table.table()
	for _, field := range slices.Sorted(maps.Keys(inFile)) {
		if given[field].d != nil && given[inFile[field]].d != nil {
			given[field].refuse("job %q has both %s and %s, which are the same", key, inFile[field], field)
		}
	}
	if s.Harness == "" {
		table.refuse("job %q has no harness", key)
	}
	return j
}
