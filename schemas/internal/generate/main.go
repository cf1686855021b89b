// Command generate writes the files that derive from muster's Go types. It is
// run from the schemas folder, by "go generate ./schemas".
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

// schemaGlob matches the files that belong to the generator even when it no longer makes them.
const schemaGlob = "schemas/events/*.json"

func main() {
	if err := write(".."); err != nil {
		log.Fatal(err)
	}
}

// generate returns each file's content by its path below root, the module's folder.
func generate(root string) (map[string][]byte, error) {
	comments, err := readComments(root, "events", "fault")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	schemas := eventSchemas(comments)
	for _, schema := range schemas {
		content, err := json.MarshalIndent(schema, "", "  ")
		if err != nil {
			return nil, err
		}
		files["schemas/events/"+schema.Title+".json"] = append(content, '\n')
	}
	if files["docs/events.md"], err = eventsPage(schemas); err != nil {
		return nil, err
	}
	if files["docs/errors.md"], err = errorsPage(comments); err != nil {
		return nil, err
	}
	if files["schemas/openapi.json"], err = openAPI(root); err != nil {
		return nil, err
	}
	return files, nil
}

func write(root string) error {
	files, err := generate(root)
	if err != nil {
		return err
	}
	old, err := filepath.Glob(filepath.Join(root, schemaGlob))
	if err != nil {
		return err
	}
	for _, path := range old {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	for path, content := range files {
		if err := os.WriteFile(filepath.Join(root, path), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}
