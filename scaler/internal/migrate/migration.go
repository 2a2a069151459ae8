package migrate

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/config"
)

// Migration is the document of `import -o json`. Scripts read it, so a field is never renamed or given a new meaning.
type Migration struct {
	Deployment string    `json:"deployment,omitempty"`
	Values     Values    `json:"values"`
	Findings   []Finding `json:"findings"`
	// Discovery holds the tags that a group needs to be discovered. With none, no group is.
	Discovery []cloud.TagFilter `json:"-"`

	from *Autoscaler
	// flags holds the last value of each flag that is not refused.
	flags map[string]string
	named map[cloud.Target]config.Bounds
}

// Values are those of the chart.
type Values struct {
	AWS                awsValues                         `json:"aws,omitzero"`
	Scaler             scalerValues                      `json:"scaler,omitzero"`
	Webhook            webhookValues                     `json:"webhook,omitzero"`
	NodeGroups         map[string]v1alpha1.NodeGroupSpec `json:"nodeGroups,omitempty"`
	ExpanderPriorities string                            `json:"expanderPriorities,omitempty"`
}

type awsValues struct {
	Region string `json:"region,omitempty"`
}

type scalerValues struct {
	Args         []string            `json:"args,omitempty"`
	Env          []corev1.EnvVar     `json:"env,omitempty"`
	NodeSelector map[string]string   `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration `json:"tolerations,omitempty"`
	Affinity     *corev1.Affinity    `json:"affinity,omitempty"`
}

type webhookValues struct {
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// New carries over all that needs no call to AWS. [Migration.AddGroups] completes it.
func New(from *Autoscaler, reader FlagReader) *Migration {
	m := &Migration{Deployment: from.Deployment, from: from, flags: map[string]string{}}
	m.readFlags(reader)
	m.compareBehavior()
	m.copyPriorities()
	m.copyPlacement()
	m.copyVariables()
	m.copyRegion()
	return m
}

// Named returns the groups of --nodes.
func (m *Migration) Named() []cloud.Target { return sortedTargets(m.named) }

func sortedTargets[T any](byTarget map[cloud.Target]T) []cloud.Target {
	return slices.SortedFunc(maps.Keys(byTarget), func(a, b cloud.Target) int { return cmp.Compare(a.ID, b.ID) })
}

// copyPriorities puts the ConfigMap in the values, since the original goes when Cluster Autoscaler is uninstalled.
func (m *Migration) copyPriorities() {
	if !slices.Contains(expanders(m.flags["expander"]), string(config.ByPriority)) {
		return
	}
	namespace := cmp.Or(m.flags["namespace"], metav1.NamespaceSystem)
	cm, err := m.from.configMap(namespace, compat.PrioritiesName)
	if err != nil {
		m.report(Warning, topicPriorities, reason.PrioritiesMissing,
			"the ConfigMap %s/%s is not copied (%v): put its key priorities in the value expanderPriorities", namespace, compat.PrioritiesName, err)
		return
	}
	m.Values.ExpanderPriorities = cm.Data["priorities"]
	if fault := compat.ReadPriorities(cm).Fault; fault != "" {
		m.report(Warning, topicPriorities, reason.PrioritiesInvalid, "%s", fault)
	}
}
