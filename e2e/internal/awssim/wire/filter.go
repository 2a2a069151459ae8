package wire

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"spillway.sh/spillway/e2e/internal/awssim"
)

const maxEC2FilterValues = 200

type filter struct {
	name   string
	values []string
}

func (r *request) filters() []filter {
	list, values := "Filter", ".Value"
	if r.service == awssim.AutoScaling {
		list, values = "Filters", ".Values"
	}
	r.unread.Del(list)
	var filters []filter
	total := 0
	for i := 0; r.has(r.entry(list, i) + ".Name"); i++ {
		f := filter{r.text(r.entry(list, i) + ".Name"), r.list(r.entry(list, i) + values)}
		filters, total = append(filters, f), total+len(f.values)
	}
	if r.service == awssim.EC2 && total > maxEC2FilterValues {
		r.refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxEC2FilterValues)
	}
	return filters
}

// selector picks the resources that pass all filters, each by any of its values.
type selector[T any] struct {
	fields map[string]func(T) string
	tags   func(T) map[string]string // nil if tag filters do not apply
}

// compile returns a function that drops, in place, what the filters leave out.
func (s selector[T]) compile(r *request, filters []filter) func([]T) []T {
	var tests []func(T) bool
	for _, f := range filters {
		valuesOf := s.lookup(f.name)
		if valuesOf == nil {
			r.refuse(r.invalid, "The filter '%s' is invalid, or awssim does not simulate it.", f.name)
		}
		wanted := f.matcher(r.service)
		tests = append(tests, func(item T) bool { return slices.ContainsFunc(valuesOf(item), wanted) })
	}
	return func(items []T) []T {
		return slices.DeleteFunc(items, func(item T) bool {
			return slices.ContainsFunc(tests, func(passes func(T) bool) bool { return !passes(item) })
		})
	}
}

func (s selector[T]) lookup(name string) func(T) []string {
	key, byKey := strings.CutPrefix(name, "tag:")
	switch field := s.fields[name]; {
	case field != nil:
		return func(item T) []string { return []string{field(item)} }
	case s.tags == nil:
		return nil
	case name == "tag-key":
		return func(item T) []string { return slices.Collect(maps.Keys(s.tags(item))) }
	case name == "tag-value":
		return func(item T) []string { return slices.Collect(maps.Values(s.tags(item))) }
	case byKey:
		return func(item T) []string {
			if value, tagged := s.tags(item)[key]; tagged {
				return []string{value}
			}
			return nil
		}
	default:
		return nil
	}
}

// matcher is case-sensitive. Only EC2 knows wildcards.
func (f filter) matcher(service awssim.Service) func(string) bool {
	if service != awssim.EC2 || !strings.ContainsAny(strings.Join(f.values, ""), "*?") {
		return func(value string) bool { return slices.Contains(f.values, value) }
	}
	var patterns []string
	for _, v := range f.values {
		patterns = append(patterns, strings.NewReplacer(`\*`, ".*", `\?`, ".?").Replace(regexp.QuoteMeta(strings.ToValidUTF8(v, "?"))))
	}
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$").MatchString
}
