package scaler

import (
	"strings"

	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/migrate"
)

// flagReader lets `spillway import` read a command line as the scaler would.
type flagReader struct{}

// Each implements migrate.FlagReader.
func (flagReader) Each(args []string) (read []migrate.Flag) {
	for _, words := range splitByFlag(args) {
		o, flags := newOptions()
		var flag migrate.Flag
		if flag.Fault = parseOne(flags, words); flag.Fault == nil {
			flag.Fault = o.completeEach(flags)
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(strings.Join(words, "="), "-"), "=")
		if !startsFlag.MatchString(words[0]) {
			flag.Value = words[0]
		} else if declared := flags.Lookup(name); declared != nil {
			if !hasValue {
				value = declared.NoOptDefVal
			}
			flag.Name, flag.Value = declared.Name, lenient.Trim(value)
			_, flag.Foreign = declared.Value.(*foreignFlag)
		}
		if flag.Name != "" || flag.Fault != nil { // What parses and has no name, such as -v4 or a lone --, sets nothing.
			read = append(read, flag)
		}
	}
	return read
}

// All implements migrate.FlagReader.
func (flagReader) All(args []string) (map[cloud.Target]config.Bounds, [][]cloud.TagFilter, error) {
	o, flags := newOptions()
	err := o.parse(flags, args)
	return o.settings.Named, o.discovery, err
}
