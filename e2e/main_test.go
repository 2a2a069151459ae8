// Package e2e tests the built binary on a real control plane. docs/testing.md describes the lab.
package e2e

import (
	"testing"

	"spillway.sh/spillway/e2e/internal/lab"
)

func TestMain(m *testing.M) {
	lab.Main(m, lab.SetUpMoto)
}
