package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by `make release` and the Dockerfile. Without it, Go's own record of the commit stands in.
var version string

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of this binary",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			build, _ := debug.ReadBuildInfo() // Every binary of a module has it.
			fmt.Fprintf(cmd.OutOrStdout(), "spillway %s (%s, %s/%s)\n", cmp.Or(version, build.Main.Version), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}
