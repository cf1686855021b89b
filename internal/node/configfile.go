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
		h, err := file.Harness[name].OverPreset(keysWithin(meta, name))
		if err != nil {
			return Config{}, invalid("%s: harness %q: %v", path, name, err)
		}
		if err := h.Validate(name); err != nil {
			return Config{}, fmt.Errorf("%s: %w", path, err)
		}
		h.Cwd, h.EnvFile = resolve(base, h.Cwd), resolve(base, h.EnvFile)
		resolvePrograms(base, h.Command, h.Check, h.LoginCheck)
		for i, folder := range h.Trust {
			h.Trust[i] = resolve(base, folder)
		}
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

// keysWithin lists the keys that the file sets in one harness.
func keysWithin(meta toml.MetaData, harnessName string) (keys []string) {
	for _, key := range meta.Keys() {
		if len(key) > 2 && strings.EqualFold(key[0], "harness") && key[1] == harnessName {
			keys = append(keys, key[2])
		}
	}
	return keys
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
	key, nodeKeys := unknown[0], keysOf(reflect.TypeFor[configFile]())
	name, known := firstUnknown(key)
	nearest := slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	switch {
	case name == "token":
		return errors.New("a token does not go in this file: set MUSTER_TOKEN")
	case slices.Contains(nodeKeys, name):
		return fmt.Errorf("unknown key %q: %s belongs above the first [harness.NAME] table", key.String(), name)
	case len(key) > 3 && key[0] == "harness" && slices.Contains(keysOf(reflect.TypeFor[harness.Harness]()), name):
		return fmt.Errorf("unknown key %q: %s belongs right under [harness.%s], above its other tables", key.String(), name, key[1])
	case levenshtein.ComputeDistance(name, nearest) <= max(2, len(name)/3):
		return fmt.Errorf("unknown key %q: did you mean %q?", key.String(), nearest)
	}
	return fmt.Errorf("unknown key %q: the keys here are %s", key.String(), strings.Join(known, ", "))
}

// firstUnknown follows a key through the config's tables. It returns the first part of the key that is not known,
// and the keys that are valid in its place.
func firstUnknown(key toml.Key) (name string, known []string) {
	table := reflect.TypeFor[configFile]()
	for _, part := range key {
		for table.Kind() == reflect.Slice || table.Kind() == reflect.Pointer {
			table = table.Elem()
		}
		if table.Kind() == reflect.Map { // The part is a name that the operator chose.
			table = table.Elem()
			continue
		}
		if table.Kind() != reflect.Struct || len(keysOf(table)) == 0 {
			break
		}
		name, known = part, keysOf(table)
		fields := reflect.VisibleFields(table)
		at := slices.IndexFunc(fields, func(field reflect.StructField) bool { return strings.EqualFold(field.Tag.Get("toml"), part) })
		if at < 0 {
			break
		}
		table = fields[at].Type
	}
	return name, known
}

func keysOf(table reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(table) {
		if key := field.Tag.Get("toml"); key != "" && key != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}
