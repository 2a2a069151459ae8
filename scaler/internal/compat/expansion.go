package compat

import (
	"errors"
	"regexp/syntax"

	yamlv3 "go.yaml.in/yaml/v3"
)

// maxYAMLBytes is twice what a ConfigMap holds, so only aliases reach it.
const maxYAMLBytes = 2 << 20

// checkAliases refuses YAML that would grow far past its own length when it is read.
func checkAliases(text string) error {
	var document yamlv3.Node
	if err := yamlv3.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	if expandedSize(&document, map[*yamlv3.Node]int{}) > maxYAMLBytes {
		return errors.New("its aliases make it longer than 2 MiB")
	}
	return nil
}

func expandedSize(n *yamlv3.Node, anchored map[*yamlv3.Node]int) int {
	size := 1 + len(n.Value) + anchored[n.Alias]
	for _, part := range n.Content {
		size = min(size+expandedSize(part, anchored), maxYAMLBytes+1)
	}
	if n.Anchor != "" {
		anchored[n] = size
	}
	return size
}

// compiledSize is about the length of a pattern with its repeats written out. The parser bounds their product.
func compiledSize(re *syntax.Regexp) int {
	size := 1 + len(re.Rune)
	for _, part := range re.Sub {
		size += compiledSize(part)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(1, re.Min, re.Max)
	}
	return size
}
