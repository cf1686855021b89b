package server_test

import (
	"testing"

	"github.com/muster/muster/internal/testing/leaks"
)

func TestMain(m *testing.M) { leaks.Check(m) }
