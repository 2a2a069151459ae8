package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// Lines of cobra's help.
var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) `)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[\w-]+(?: \S+)?)  +(.*?)(?: \(default (.*)\))?$`)
)

// writeFlags asks the binary, so that no second list of commands can go stale.
func writeFlags(p *page, binary string) error {
	p.paragraph("`spillway COMMAND --help` prints the same.")
	return writeCommand(p, binary)
}

func writeCommand(p *page, binary string, path ...string) error {
	cmd := exec.CommandContext(context.Background(), binary, append(path, "--help")...)
	cmd.Env = []string{} // Some defaults come from the environment.
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", cmd, err)
	}
	about, usage, _ := strings.Cut(string(out), "Usage:\n")
	if len(path) > 0 {
		p.section("spillway " + strings.Join(path, " "))
		p.paragraph(prose(about))
		writeFlagTable(p, usage)
	}
	_, commands, _ := strings.Cut(usage, "Available Commands:\n")
	commands, _, _ = strings.Cut(commands, "\n\n")
	for _, match := range commandLine.FindAllStringSubmatch(commands, -1) {
		if name := match[1]; name != "help" && name != "completion" {
			if err := writeCommand(p, binary, append(path, name)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeFlagTable(p *page, usage string) {
	p.table("Flag", "Default", "Meaning")
	for _, match := range flagLine.FindAllStringSubmatch(usage, -1) {
		if flag, meaning, byDefault := match[1], match[2], match[3]; flag != "--help" {
			p.row(code(flag), code(strings.Trim(byDefault, `"`)), prose(meaning))
		}
	}
}
