package broker

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// applied are the labels that a broker acts on and that cannot choose its
// program. It is a list of what is safe, because brokers run whatever "command",
// "provider" or "harnessConfig" names, and each release adds such fields.
var applied = []string{
	"channel", "channels", "persona", "repo", "clone_path", "clonePath",
	"spawn_mode", "spawnMode", "exit_after_task", "exitAfterTask",
	"objective", "organization", "project", "workstream", "role",
}

// spawnInput is a launch as a broker takes it: flat, with the other labels under "labels".
func spawnInput(action string, launch wire.Launch) json.RawMessage {
	input, rest := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for k, value := range launch.Labels {
		switch {
		case string(value) == "null":
		// An action that is no harness never reaches a broker's own spawn: it is for a handler that the node's operator wrote.
		case slices.Contains(applied, k) || !strings.HasPrefix(action, wire.CapSpawn):
			input[k] = value
		default:
			rest[k] = value
		}
	}
	if len(rest) > 0 {
		input["labels"] = wire.JSON(rest)
	}
	for k, value := range map[string]string{
		"name": launch.Name, "cli": launch.Harness, "task": launch.Task, "model": launch.Model, "cwd": launch.Cwd, "session_ref": launch.SessionRef,
	} {
		if value != "" {
			input[k] = wire.JSON(value)
		}
	}
	if wantsReadiness(launch) {
		input["verify_ready"] = wire.JSON(true)
	}
	return wire.JSON(input)
}

func wantsReadiness(launch wire.Launch) bool {
	type config struct {
		Metadata struct {
			VerifyReady bool `json:"verify_ready"`
		}
	}
	// Relay's SDK sends its callers' camel case as snake case, and other callers send it as it is.
	labels := launch.Labels
	return view[bool](labels["verify_ready"]) || view[bool](labels["verifyReady"]) ||
		view[config](labels["harness_config"]).Metadata.VerifyReady || view[config](labels["harnessConfig"]).Metadata.VerifyReady
}

// checkLaunch refuses the values that a broker would take for more than a value.
func checkLaunch(launch wire.Launch) *fault.Error {
	isOption := func(value string) bool { return strings.HasPrefix(strings.TrimSpace(value), "-") }
	switch {
	case slices.ContainsFunc([]string{launch.Name, launch.Model, launch.SessionRef}, isOption):
		return fault.New(fault.InputNotAllowed, "a broker puts name, model and session_ref on a command line, so none may begin with a dash")
	case strings.ContainsAny(launch.Name, `/\`):
		return fault.New(fault.InputNotAllowed, "a broker names a file after each agent, so the name may not have a slash")
	case launch.Cwd != "" && strings.Contains(launch.Harness, "/") && !path.IsAbs(launch.Harness):
		return fault.New(fault.InputNotAllowed, "the harness %s is a relative path, so cwd would choose the program", launch.Harness)
	}
	return nil
}
