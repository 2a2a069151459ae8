package migrate

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"
)

// maxArguments is several times what a cluster with the most groups that AWS allows has.
const maxArguments = 5000

// readArguments returns what the program gets from a container's command and args. The variables that the command
// sets are added to env.
func readArguments(words []string, env *environment) (args []string, err error) {
	script, parameters, inShell := cutScript(words)
	if inShell {
		if words, err = splitCommand(script); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(words, func(word string) bool { return word == "$@" || word == "${@}" }); i >= 0 {
			words = slices.Replace(words, i, i+1, parameters...)
		}
	}
	first := firstArgument(words)
	env.assign(words[:min(first, maxArguments)])
	for _, written := range words[first:] {
		switch word := strings.TrimSpace(env.expand(written)); {
		case inShell && reference.FindString(written) == written: // A shell splits a variable such as $EXTRA_ARGS into words.
			args = append(args, strings.Fields(word)...)
		case word != "":
			args = append(args, word)
		}
		if len(args) > maxArguments {
			return nil, fmt.Errorf("there are more than %d arguments", maxArguments)
		}
	}
	return args, nil
}

// scriptOption matches a shell's -c, alone or as in -ec.
var scriptOption = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)

// cutScript reads a command of the form `sh -c SCRIPT NAME PARAMETERS...`.
func cutScript(words []string) (script string, parameters []string, found bool) {
	i := slices.IndexFunc(words, scriptOption.MatchString)
	if i < 0 || i+1 == len(words) || !slices.ContainsFunc(words[:i], isShell) {
		return "", nil, false
	}
	return words[i+1], words[min(i+3, len(words)):], true
}

func isShell(word string) bool {
	return slices.Contains([]string{"sh", "ash", "bash", "dash", "zsh"}, path.Base(word))
}

// firstArgument is the index of the word after the program's name and whatever starts it, such as exec or env.
func firstArgument(words []string) int {
	for i, word := range words {
		isValue := strings.Contains(word, "=") || i > 0 && strings.HasPrefix(words[i-1], "--") && words[i-1] != "--" && !strings.Contains(words[i-1], "=")
		if path.Base(word) == program && !isValue {
			return i + 1
		}
	}
	if len(words) > 0 && !strings.HasPrefix(words[0], "-") && !strings.Contains(words[0], "=") {
		return 1 // The program has another name.
	}
	return 0
}

var continuedLine = regexp.MustCompile(`(?m)\\[ \t]*$`)

// splitCommand returns the words of a command line, which may go on over several lines.
func splitCommand(text string) ([]string, error) {
	words, err := shlex.Split(continuedLine.ReplaceAllString(text, "\n"))
	if err != nil {
		return nil, fmt.Errorf("a quote in the command line is not closed (%w)", err)
	}
	return words, nil
}
