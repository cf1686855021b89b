package fault_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/muster/muster/fault"
)

func TestACodeMatchesAcrossTheWire(t *testing.T) {
	sent, err := json.Marshal(fault.New(fault.NodeTimeout, "node %s is silent", "n1"))
	if want := `{"code":"node_timeout","message":"node n1 is silent","retryable":true,"retry_after_ms":1000}`; err != nil || string(sent) != want {
		t.Fatalf("sent %s, %v; want %s", sent, err, want)
	}
	received := new(fault.Error)
	if err := json.Unmarshal(sent, received); err != nil {
		t.Fatal(err)
	}
	wrapped := fmt.Errorf("spawn: %w", received)
	if !errors.Is(wrapped, fault.NodeTimeout) || errors.Is(wrapped, fault.SpawnFailed) || fault.From(wrapped) != received {
		t.Errorf("%v does not match its code alone", wrapped)
	}
}

func TestWhatIsUnknownIsInternalAndFinal(t *testing.T) {
	if got := fault.From(io.EOF); got.Error() != "internal_error: EOF" || got.Retryable || got.RetryAfterMs != 0 {
		t.Errorf("From(EOF) = %+v", got)
	}
	if got := fault.Code("from_a_later_release").Info(); got.Status != http.StatusInternalServerError || got.Retryable {
		t.Errorf("Info = %+v", got)
	}
}

func TestTheCatalogueDescribesEachDeclaredCodeOnce(t *testing.T) {
	described := map[fault.Code]int{}
	for _, info := range fault.Catalogue() {
		described[info.Code]++
		if info.Status < http.StatusBadRequest || info.Meaning == "" {
			t.Errorf("%+v lacks an error status or a meaning", info)
		}
	}
	paths, err := filepath.Glob("*.go")
	if err != nil {
		t.Fatal(err)
	}
	declaration, declared := regexp.MustCompile(`\sCode = "(\w+)"`), 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared++
			if n := described[fault.Code(match[1])]; n != 1 {
				t.Errorf("%s is in the catalogue %d times", match[1], n)
			}
		}
	}
	if declared != len(described) {
		t.Errorf("%d codes are declared and %d described", declared, len(described))
	}
}
