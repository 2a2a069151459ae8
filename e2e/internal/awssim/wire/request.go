package wire

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"spillway.sh/spillway/e2e/internal/awssim"
)

// request reads a call's parameters. It keeps the first error, so that an
// action can read them all without checking each.
type request struct {
	*protocol
	action  string
	unread  url.Values
	err     error
	fault   awssim.Fault
	cursors *cursors
}

func newRequest(p *protocol, form url.Values, fault awssim.Fault, c *cursors) *request {
	r := &request{protocol: p, unread: maps.Clone(form), fault: fault, cursors: c}
	r.action = r.text("Action")
	r.text("Version")
	return r
}

func (r *request) run(a *awssim.Account) ([]element, error) {
	parse := r.reads[r.action]
	if parse == nil {
		parse = r.writes[r.action]
	}
	if parse == nil {
		return nil, awssim.Errorf("InvalidAction", "awssim does not simulate %s:%s.", r.service, r.action)
	}
	do := parse(r)
	if r.service == awssim.EC2 && r.flag("DryRun") {
		r.refuse("DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	}
	if len(r.unread) > 0 {
		r.refuse("UnknownParameter", "awssim does not simulate the parameters %q of %s.", slices.Sorted(maps.Keys(r.unread)), r.action)
	}
	if r.err != nil {
		return nil, r.err
	}
	return do(a)
}

func (r *request) refuse(code awssim.Code, format string, args ...any) {
	if r.err == nil {
		r.err = awssim.Errorf(code, format, args...)
	}
}

func (r *request) has(name string) bool { return r.unread.Has(name) }

// require must come before the parameters are read.
func (r *request) require(names ...string) {
	for _, name := range names {
		if r.unread.Get(name) == "" {
			r.refuse(r.missing, "The request must contain the parameter %s.", name)
		}
	}
}

func (r *request) text(name string) string {
	defer r.unread.Del(name)
	return r.unread.Get(name)
}

// parsed returns nil for a parameter that was left out.
func parsed[T any](r *request, name string, parse func(string) (T, error)) *T {
	if !r.has(name) {
		return nil
	}
	raw := r.text(name)
	value, err := parse(raw)
	if err != nil {
		r.refuse(r.invalid, "Value %q for parameter %s is not valid.", raw, name)
	}
	return &value
}

func (r *request) number(name string) *int { return parsed(r, name, strconv.Atoi) }

func (r *request) flag(name string) bool {
	value := parsed(r, name, strconv.ParseBool)
	return value != nil && *value
}

func parseTime(s string) (time.Time, error) {
	if t, err := time.Parse("2006-01-02T15:04:05", s); err == nil {
		return t, nil
	}
	return time.Parse(time.RFC3339, s)
}

func (r *request) entry(list string, i int) string { return list + r.listInfix + strconv.Itoa(i+1) }

func (r *request) list(name string) []string {
	r.unread.Del(name) // how the SDK sends an empty list
	var values []string
	for r.has(r.entry(name, len(values))) {
		values = append(values, r.text(r.entry(name, len(values))))
	}
	return values
}

func (r *request) listUpTo(name string, limit int) []string {
	values := r.list(name)
	if len(values) > limit {
		r.refuse(r.invalid, "%s has %d members, and may have at most %d.", name, len(values), limit)
	}
	return values
}
