package migrate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
)

// Flag is one flag of a command line, as the scaler reads it.
type Flag struct {
	// Name has no leading dashes. It is empty for an unknown flag, and for a word that is no flag, which is then the Value.
	Name, Value string
	// Foreign is true for a flag of Cluster Autoscaler that sets nothing in the scaler.
	Foreign bool
	// Fault is why the scaler would refuse it.
	Fault error
}

func (f Flag) String() string { return "--" + f.Name + "=" + f.Value }

// FlagReader is the scaler's own reading of a command line.
type FlagReader interface {
	// Each judges every flag by itself.
	Each(args []string) []Flag
	// All returns the groups that the flags name and discover, and the faults that they have together.
	All(args []string) (named map[cloud.Target]config.Bounds, discovery [][]cloud.TagFilter, err error)
}

var (
	// groupFlags say which groups there are. NodeGroups take their place.
	groupFlags = []string{"cloud-provider", "nodes", "node-group-auto-discovery"}
	// podFlags are about Cluster Autoscaler's own pod. The scaler always elects a leader, so that two do not act during a rollout.
	podFlags = []string{"namespace", "kubeconfig", "leader-elect"}

	// placeholder matches what a template or an example has left to be filled in.
	placeholder = regexp.MustCompile(`\$[({A-Za-z_]|\{\{|<[A-Za-z]`)
)

// readFlags sorts the flags into those that the scaler gets, those that name groups, and those that are left out.
func (m *Migration) readFlags(reader FlagReader) {
	var accepted, notNeeded []string
	for _, flag := range reader.Each(m.from.Args) {
		namesGroups := slices.Contains(groupFlags, flag.Name)
		switch {
		case flag.Name == "" && placeholder.MatchString(flag.Value):
			m.report(Failed, topicFlags, reason.FlagRefused, "%q has a placeholder or an unknown variable, which may hold flags: fill it in", flag.Value)
			continue
		case placeholder.MatchString(flag.Value) && (!flag.Foreign || flag.Fault != nil):
			m.report(Failed, topicFlags, reason.FlagRefused, "--%s=%q has a placeholder or an unknown variable: fill it in", flag.Name, flag.Value)
			continue
		case flag.Fault != nil && namesGroups:
			m.report(Failed, topicFlags, reason.FlagRefused, "%v", flag.Fault)
			continue
		case flag.Fault != nil:
			if flag.Value = nearest(flag); flag.Value == "" {
				m.report(Warning, topicFlags, reason.FlagRefused, "%v", flag.Fault)
				continue
			}
			m.report(Warning, topicFlags, reason.FlagRefused, "%s; the values have %s", strings.ReplaceAll(flag.Fault.Error(), "\n", "; "), flag)
		}
		m.flags[flag.Name], accepted = flag.Value, append(accepted, flag.String())
		if flag.Foreign || slices.Contains(podFlags, flag.Name) {
			notNeeded = append(notNeeded, "--"+flag.Name)
		} else if !namesGroups {
			m.Values.Scaler.Args = append(m.Values.Scaler.Args, flag.String())
		}
	}
	named, discovery, err := reader.All(accepted)
	if m.named, m.Discovery = named, mergeTags(discovery); err != nil {
		m.report(Failed, topicFlags, reason.FlagRefused, "%s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	if len(notNeeded) > 0 {
		m.report(Note, topicFlags, reason.FlagNotNeeded, "left out: %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(notNeeded))), ", "))
	}
}

// mergeTags reads a repeated --node-group-auto-discovery as Cluster Autoscaler does: a group needs the tags of all, and a
// key's last value wins. To the scaler, each is a search of its own.
func mergeTags(discovery [][]cloud.TagFilter) (merged []cloud.TagFilter) {
	for _, tag := range slices.Concat(discovery...) {
		merged = append(slices.DeleteFunc(merged, func(earlier cloud.TagFilter) bool { return earlier.Key == tag.Key }), tag)
	}
	return merged
}

// nearest returns the closest value that the scaler takes in place of a refused one, or nothing.
func nearest(flag Flag) string {
	switch flag.Name {
	case "max-scale-down-parallelism":
		if n, _ := strconv.Atoi(flag.Value); n > config.MostRemovals {
			return strconv.Itoa(config.MostRemovals)
		}
	case "expander":
		unknown := func(name string) bool { return !slices.Contains(config.Expanders(), config.Expander(name)) }
		return strings.Join(slices.DeleteFunc(expanders(flag.Value), unknown), ",")
	}
	return ""
}

func expanders(list string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
}

// isFalse reports whether a boolean flag was given, and as false.
func (m *Migration) isFalse(name string) bool {
	truth, err := strconv.ParseBool(m.flags[name])
	return err == nil && !truth
}

// compareBehavior lists where the same flags have another effect.
func (m *Migration) compareBehavior() {
	differs := func(when bool, message string) {
		if when {
			m.report(Note, topicBehavior, reason.BehaviorDiffers, "%s", message)
		}
	}
	_, balances := m.flags["balance-similar-node-groups"]
	differs(true, "Once a group is no dry run, new pods wait for real CPU on its nodes, and it grows for real load. Its maximum bounds that.")
	differs(m.flags["scale-down-delay-type-local"] == "",
		"Growth pauses removals only in the group that grew. For one pause in all groups, add --scale-down-delay-type-local=false.")
	differs(m.flags["expander"] == "", "The expander is least-waste. Before 1.33, Cluster Autoscaler's default was random.")
	differs(balances && !m.isFalse("balance-similar-node-groups"), "Similar groups are balanced when they shrink too. Move them together.")
	statusName := m.flags["status-config-map-name"]
	differs(statusName != "", "Give check --status-config-map-name="+statusName+" too, or it cannot see Cluster Autoscaler.")
	if m.isFalse("write-status-configmap") {
		m.report(Warning, topicBehavior, reason.PeerInvisible, "Cluster Autoscaler runs with --write-status-configmap=false")
	}
	if len(m.Discovery) > 0 {
		m.report(Note, topicFlags, reason.DiscoveryReplaced,
			"A group that is tagged later is not picked up. Add it to nodeGroups, or give the scaler one --node-group-auto-discovery with all the tags once all have moved.")
	}
}
