package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// envTools carries the tools' paths into the isolated process.
const envTools = "SPILLWAY_LAB_TOOLS"

// testTools is set by Main, before any test runs.
var testTools Tools

// Main is the body of a TestMain. It sets up the tools, calls each prepare, and
// runs the tests. Where the kernel lets it (as root), it first restarts the
// process in a network namespace with loopback alone, so that no mistake can
// reach AWS. Only prepare can count on having a network. If one fails, the
// tests that do not need its tool still run.
func Main(m *testing.M, prepare ...func(context.Context) error) {
	if err := enter(context.Background(), prepare); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// SetUpIsolated is [SetUp] for a program that is no test. As [Main] does, it may
// restart the process, so call it before anything that must happen only once.
func SetUpIsolated(ctx context.Context) (Tools, error) {
	err := enter(ctx, nil)
	return testTools, err
}

func enter(ctx context.Context, prepare []func(context.Context) error) (err error) {
	if paths := os.Getenv(envTools); paths != "" {
		return json.Unmarshal([]byte(paths), &testTools)
	}
	if testTools, err = SetUp(ctx); err != nil {
		return err
	}
	for _, step := range prepare {
		if err := step(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "lab: the tests that need this will fail:", err)
		}
	}
	return restartIsolated(testTools)
}

// restartIsolated returns nil only if this user may not make a namespace. A
// namespace belongs to one thread, and exec makes that thread the whole process.
func restartIsolated(tools Tools) error {
	paths, err := json.Marshal(tools)
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET); errors.Is(err, unix.EPERM) {
		return nil
	} else if err != nil {
		return fmt.Errorf("make a network namespace: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up loopback: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return unix.Exec(self, os.Args, append(os.Environ(), envTools+"="+string(paths)))
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}
