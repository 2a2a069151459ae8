package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"spillway.sh/spillway/internal/lenient"
)

// Format is the value of --output for most commands.
type Format string

// The formats.
const (
	Table Format = "table"
	JSON  Format = "json"
)

// AddFlag declares --output.
func (f *Format) AddFlag(flags *pflag.FlagSet) { AddOutputFlag(flags, f, "table or json", Table, JSON) }

// AddOutputFlag declares --output, which takes one of two or more formats. The first is the default.
func AddOutputFlag[F ~string](flags *pflag.FlagSet, chosen *F, usage string, formats ...F) {
	*chosen = formats[0]
	flags.VarP(outputFlag[F]{chosen, formats}, "output", "o", usage)
}

type outputFlag[F ~string] struct {
	chosen  *F
	formats []F
}

func (o outputFlag[F]) String() string { return string(*o.chosen) }

func (outputFlag[F]) Type() string { return "format" }

func (o outputFlag[F]) Set(text string) error {
	if *o.chosen = F(strings.ToLower(lenient.Trim(text))); slices.Contains(o.formats, *o.chosen) {
		return nil
	}
	last := len(o.formats) - 1
	others := make([]string, last)
	for i := range others {
		others[i] = string(o.formats[i])
	}
	return fmt.Errorf("give %s or %s", strings.Join(others, ", "), o.formats[last])
}
