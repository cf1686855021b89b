package node

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/agnivade/levenshtein"

	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/text/textfile"
)

// configFile is the TOML form of Config.
type configFile struct {
	Name       string                     `toml:"name"`
	Data       string                     `toml:"data"`
	URL        harness.Words              `toml:"url"`
	Tags       []string                   `toml:"tags"`
	RepoKeys   []string                   `toml:"repo_keys"`
	MaxAgents  int                        `toml:"max_agents"`
	Heartbeat  duration                   `toml:"heartbeat"`
	CheckEvery duration                   `toml:"check_every"`
	StopAfter  duration                   `toml:"stop_after"`
	LostAfter  duration                   `toml:"lost_after"`
	LogCapMB   int32                      `toml:"log_cap_mb"`
	Harness    map[string]harness.Harness `toml:"harness"`
	Repo       map[string]Repo            `toml:"repo"`
}

type duration = harness.Duration

// LoadConfig reads a node's TOML file. Relative paths in it start at the file's directory.
func LoadConfig(path string) (Config, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return Config{}, invalid("config: %v", err)
	}
	var file configFile
	meta, err := toml.Decode(text, &file)
	if err == nil {
		err = checkKeys(meta.Undecoded())
	}
	if err != nil {
		return Config{}, invalid("%s: %s", path, strings.TrimPrefix(err.Error(), "toml: "))
	}
	base, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return Config{}, err
	}
	cfg := Config{
		URLs: file.URL, Name: file.Name, DataDir: resolve(base, file.Data), Harnesses: map[string]harness.Harness{},
		Tags: file.Tags, RepoKeys: file.RepoKeys, MaxAgents: file.MaxAgents,
		Heartbeat: file.Heartbeat.Duration, CheckEvery: file.CheckEvery.Duration,
		StopAfter: max(file.StopAfter.Duration, 0), LostAfter: file.LostAfter.Duration,
		LogCapBytes: int64(file.LogCapMB) << 20,
	}
	for _, name := range slices.Sorted(maps.Keys(file.Harness)) {
		h := file.Harness[name]
		if err := h.Validate(name); err != nil {
			return Config{}, fmt.Errorf("%s: %w", path, err)
		}
		h.Cwd, h.EnvFile = resolve(base, h.Cwd), resolve(base, h.EnvFile)
		resolvePrograms(base, h.Command, h.Check)
		cfg.Harnesses[name] = h
	}
	for name, repo := range file.Repo {
		file.Repo[name] = repo.resolved(base)
	}
	cfg.Repos = file.Repo
	return cfg, nil
}

// resolvePrograms resolves the program of each command that gives it as a path.
func resolvePrograms(base string, commands ...harness.Words) {
	for _, command := range commands {
		if len(command) > 0 && strings.Contains(command[0], "/") {
			command[0] = resolve(base, command[0])
		}
	}
}

func resolve(base, path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

// checkKeys refuses the first key that nothing reads, with a guess at what was meant.
func checkKeys(unknown []toml.Key) error {
	if len(unknown) == 0 {
		return nil
	}
	key, nodeKeys := unknown[0], keysOf[configFile]()
	name, known := key[0], nodeKeys
	if name == "harness" && len(key) > 2 {
		name, known = key[2], keysOf[harness.Harness]()
	}
	if key[0] == "repo" && len(key) > 2 {
		name, known = key[2], keysOf[Repo]()
	}
	nearest := slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	switch {
	case name == "token":
		return errors.New("a token does not go in this file: set MUSTER_TOKEN")
	case slices.Contains(nodeKeys, name):
		return fmt.Errorf("unknown key %q: %s belongs above the first [harness.NAME] table", key.String(), name)
	case levenshtein.ComputeDistance(name, nearest) <= max(2, len(name)/3):
		return fmt.Errorf("unknown key %q: did you mean %q?", key.String(), nearest)
	}
	return fmt.Errorf("unknown key %q: the keys here are %s", key.String(), strings.Join(known, ", "))
}

func keysOf[T any]() (keys []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if key := field.Tag.Get("toml"); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}
