package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	// LabelRealKubelet marks a node that the stand-in kubelet leaves alone.
	LabelRealKubelet = "lab.spillway.sh/real-kubelet"
	// APIServiceIP is where pods look for the API server. Its certificate is valid there too.
	APIServiceIP = "10.96.0.1"
)

// MainWithin is [Main] for tests that bring their own isolation: once the tools
// are set up, it restarts the process as the command of the program sandbox.
func MainWithin(m *testing.M, sandbox string) {
	if os.Getenv(envTools) == "" {
		fmt.Fprintln(os.Stderr, "lab:", restartWithin(context.Background(), sandbox))
		os.Exit(1)
	}
	Main(m)
}

// restartWithin returns only if it fails.
func restartWithin(ctx context.Context, sandbox string) error {
	tools, err := SetUp(ctx)
	if err != nil {
		return err
	}
	paths, err := json.Marshal(tools)
	if err != nil {
		return err
	}
	return unix.Exec(sandbox, append([]string{sandbox}, os.Args...), append(os.Environ(), envTools+"="+string(paths)))
}

// Refusal returns a line of a daemon's log in which RBAC or an admission policy refused it, or "".
func Refusal(log string) string { return refusal.FindString(log) }
