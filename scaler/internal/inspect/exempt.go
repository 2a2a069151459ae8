package inspect

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
)

// AlwaysExempt names the pods that Exempt leaves out.
const AlwaysExempt = "DaemonSets, kube-system and Spillway itself"

// Exemption is a workload whose pods are never held.
type Exemption struct {
	Namespace string        `json:"namespace"`
	Kind      string        `json:"kind"`
	Name      string        `json:"name"`
	Pods      int           `json:"pods"`
	Reason    reason.Reason `json:"reason"`
}

// Exempt reads the pods, and lists the workloads that are exempt by a choice of their users.
func (s *Session) Exempt(ctx context.Context) ([]Exemption, error) {
	pods, err := s.pods(ctx)
	if err != nil {
		return nil, err
	}
	labels := namespaceLabels{}
	if err := labels.add(ctx, s, pods); err != nil {
		return nil, err
	}
	return exemptions(pods, labels, s.Namespace), labels.unread()
}

// exemptions asks of each pod what the webhook would say of a new one like it.
func exemptions(pods []corev1.Pod, labels namespaceLabels, ownNamespace string) []Exemption {
	settings := steer.Settings{OwnNamespace: ownNamespace, ByDefault: steersByDefault(pods, ownNamespace)}
	counts := map[Exemption]int{}
	for _, pod := range pods {
		pod.Spec.NodeName, settings.NamespaceLabels = "", labels[pod.Namespace]
		why := steer.Decide(&pod, settings).Reason
		if slices.Contains([]reason.Reason{reason.Steered, reason.MirrorPod, reason.DaemonSetPod, reason.SystemNamespace}, why) {
			continue
		}
		kind, name := workload.KeyOf(&pod).Title()
		counts[Exemption{Namespace: pod.Namespace, Kind: kind, Name: name, Reason: why}]++
	}
	found := []Exemption{}
	for exemption, pods := range counts {
		exemption.Pods = pods
		found = append(found, exemption)
	}
	slices.SortFunc(found, func(a, b Exemption) int {
		return cmp.Or(cmp.Compare(b.Pods, a.Pods), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Reason, b.Reason))
	})
	return found
}

// steersByDefault reads the flag from the webhook's pods, since nothing else records it.
func steersByDefault(pods []corev1.Pod, ownNamespace string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	byDefault := flags.Bool(steer.FlagByDefault, true, "")
	for i := range pods {
		if pods[i].Namespace == ownNamespace && pods[i].DeletionTimestamp == nil {
			for _, container := range pods[i].Spec.Containers {
				_ = flags.Parse(container.Args) // A webhook with a bad value does not start.
			}
		}
	}
	return *byDefault
}
