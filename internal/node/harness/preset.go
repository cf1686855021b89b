package harness

import (
	"embed"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// All that muster knows of any vendor's program is in these files. Each is a node's config with one harness.
//
//go:embed presets/*.toml
var presetFiles embed.FS

// PresetNames lists the harnesses that ship with muster, sorted.
func PresetNames() (names []string) {
	files, _ := fs.ReadDir(presetFiles, "presets") // An embedded directory can always be read.
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".toml"))
	}
	slices.Sort(names)
	return names
}

// PresetText returns a preset as TOML.
func PresetText(name string) (string, error) {
	text, err := presetFiles.ReadFile("presets/" + name + ".toml")
	if err != nil {
		return "", fmt.Errorf("there is no preset %.64q: the presets are %s", name, strings.Join(PresetNames(), ", "))
	}
	return string(text), nil
}

// Preset returns a copy of a preset, which the caller may change.
func Preset(name string) (Harness, error) {
	text, err := PresetText(name)
	if err != nil {
		return Harness{}, err
	}
	var file struct{ Harness map[string]Harness }
	_, err = toml.Decode(text, &file)
	h := file.Harness[name]
	h.Preset = name
	return h, err
}

// OverPreset lays the keys that the operator wrote over the preset that h names, if
// it names one. A key replaces the preset's whole value, so an empty one removes it.
func (h Harness) OverPreset(written []string) (Harness, error) {
	if h.Preset == "" {
		return h, nil
	}
	merged, err := Preset(h.Preset)
	from, to := reflect.ValueOf(h), reflect.ValueOf(&merged).Elem()
	for _, field := range reflect.VisibleFields(from.Type()) {
		isField := func(key string) bool { return strings.EqualFold(key, field.Tag.Get("toml")) } // as the decoder matches
		if slices.ContainsFunc(written, isField) {
			to.FieldByIndex(field.Index).Set(from.FieldByIndex(field.Index))
		}
	}
	return merged, err
}
