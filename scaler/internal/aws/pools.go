package aws

import (
	"slices"
	"strings"
	"unicode"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
)

// pool is one instance type in one zone. In what a failure rules out, an empty field stands for all.
type pool struct{ instanceType, zone string }

func (p pool) includes(other pool) bool {
	return (p.instanceType == "" || p.instanceType == other.instanceType) && (p.zone == "" || p.zone == other.zone)
}

var (
	// wholeGroupFragments mark the fleet events that are about every launch specification, whichever they name.
	wholeGroupFragments = []string{"fleetprogresshalted", "alllaunchspecs"}
	// oneZoneFragments mark the failures that are about one zone, even if they do not say which.
	oneZoneFragments = []string{"launchspecunusable", "launchspectemporarilyblacklisted", "availability zone", "free addresses"}
)

// ruledOut returns the pools in which a failure shows that nothing can be launched. ok is false if the failure is about
// one of the group's several zones, and does not say which.
func ruledOut(group *cloud.Group, failed attempt) (p pool, ok bool) {
	message, cause := strings.ToLower(failed.message), launchCause(failed.message)
	mentions := func(fragment string) bool { return strings.Contains(message, fragment) }
	oneZone := slices.ContainsFunc(oneZoneFragments, mentions)
	local := oneZone || cause == reason.NoCapacity || cause == reason.PriceTooLow || cause == reason.NoAddresses
	if !local || cause == reason.QuotaExceeded || slices.ContainsFunc(wholeGroupFragments, mentions) {
		return pool{}, true
	}
	// The first name counts, since a message may go on to suggest other zones.
	words := strings.FieldsFunc(message+" "+failed.details, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' && r != '-' })
	for _, word := range slices.Backward(words) {
		word = strings.TrimSuffix(word, ".")
		if slices.ContainsFunc(group.Types, func(t cloud.InstanceType) bool { return t.Name == word }) {
			p.instanceType = word
		}
		if slices.ContainsFunc(group.Zones, func(z cloud.Zone) bool { return z.Name == word }) {
			p.zone = word
		}
	}
	return p, p.zone != "" || !oneZone || len(group.Zones) < 2
}

// hasOtherPools reports whether the group can launch something that none of the failures rules out.
func hasOtherPools(group *cloud.Group, failures []attempt) bool {
	var failing []pool
	for _, failed := range failures {
		if p, ok := ruledOut(group, failed); ok && !slices.Contains(failing, p) {
			failing = append(failing, p)
		}
	}
	return slices.ContainsFunc(poolsOf(group), func(p pool) bool {
		return !slices.ContainsFunc(failing, func(f pool) bool { return f.includes(p) })
	})
}

// poolsOf returns each of the group's types in each of its zones. If its types or zones are unknown, it is taken to have one.
func poolsOf(group *cloud.Group) (pools []pool) {
	types, zones := group.Types, group.Zones
	if len(types) == 0 {
		types = []cloud.InstanceType{{}}
	}
	if len(zones) == 0 {
		zones = []cloud.Zone{{}}
	}
	for _, t := range types {
		for _, zone := range zones {
			pools = append(pools, pool{t.Name, zone.Name})
		}
	}
	return pools
}
