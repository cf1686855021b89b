package main

import (
	"bytes"
	"io/fs"
	"os"
	"testing"
)

func TestGeneratedFilesAreCurrent(t *testing.T) {
	const root, cure = "../../..", `run "go generate ./schemas"`
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	module := os.DirFS(root)
	for path, want := range files {
		if got, err := fs.ReadFile(module, path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is missing or out of date: %s", path, cure)
		}
	}
	present, err := fs.Glob(module, schemaGlob)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range present {
		if files[path] == nil {
			t.Errorf("%s describes no event: %s", path, cure)
		}
	}
}
