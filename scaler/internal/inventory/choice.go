package inventory

import (
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/scaler/internal/compat"
	"spillway.sh/spillway/scaler/internal/snapshot"
)

// ChoiceOf returns a pod's own choice, or else what its namespace's label of that key says.
func (f *Facts) ChoiceOf(pod *snapshot.Pod, own compat.Choice, key string) compat.Choice {
	if value, said := lenient.Lookup(f.Cluster.Environment.Namespaces[pod.Namespace], key); said && own == compat.Unsaid {
		return compat.ReadChoice(value)
	}
	return own
}
