// Package agents_test runs the real Claude Code, Codex and Gemini CLI under muster,
// with a stub for their models. They are pinned in package.json, and ./install fetches them.
package agents_test

import (
	"testing"

	"github.com/muster/muster/internal/testing/agentrig"
)

func TestMain(m *testing.M) { agentrig.Main(m) }
