package nodegroup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"spillway.sh/spillway/internal/policy"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/cloud"
	"spillway.sh/spillway/scaler/internal/config"
	"spillway.sh/spillway/scaler/internal/step"
)

// Limits are a group's settings after falling back to its tags and the flags.
type Limits struct {
	config.Bounds

	DryRun, ScaleUp, ScaleDown, Balance bool
	// Headroom is in cores.
	Headroom   float64
	SpareNodes int32
	// PressureLimitPercent is nil unless the user has set it.
	PressureLimitPercent *int32

	UnneededTime, UnreadyTime, DelayAfterAdd time.Duration
	Utilization, GPUUtilization              float64
	IgnoreDaemonSets                         bool
}

func limitsOf(g *Group) Limits {
	settings := g.set.in.Settings
	spec, hints, flags := g.Object.Spec, g.hints, settings.ScaleDown
	bounds, named := settings.Named[g.Target]
	if !named {
		bounds.Max = cloud.Unbounded
	}
	l := Limits{
		Bounds:               config.Bounds{Min: ptr.Deref(spec.MinCapacity, bounds.Min), Max: ptr.Deref(spec.MaxCapacity, bounds.Max)},
		DryRun:               (spec.DryRun || settings.DryRun) && !g.set.in.Tried.Has(g.Name),
		ScaleUp:              ptr.Deref(spec.ScaleUp.Enabled, true),
		ScaleDown:            ptr.Deref(spec.ScaleDown.Enabled, flags.Enabled),
		Balance:              ptr.Deref(spec.Zones.Balance, true),
		SpareNodes:           ptr.Deref(spec.ScaleUp.SpareNodes, 1),
		PressureLimitPercent: spec.ScaleUp.PressureLimitPercent,
		UnneededTime:         policy.DurationOr(spec.ScaleDown.UnneededTime, ptr.Deref(hints.UnneededTime, flags.UnneededTime)),
		UnreadyTime:          ptr.Deref(hints.UnreadyTime, flags.UnreadyTime),
		DelayAfterAdd:        policy.DurationOr(spec.ScaleDown.DelayAfterAdd, flags.DelayAfterAdd),
		Utilization:          ptr.Deref(hints.Utilization, flags.Utilization),
		GPUUtilization:       ptr.Deref(hints.GPUUtilization, flags.GPUUtilization),
		IgnoreDaemonSets:     ptr.Deref(hints.IgnoreDaemonSets, flags.IgnoreDaemonSets),
	}
	if headroom := spec.ScaleUp.Headroom; headroom != nil {
		l.Headroom = headroom.AsApproximateFloat64()
	}
	if percent := spec.ScaleDown.UtilizationPercent; percent != nil {
		l.Utilization = float64(*percent) / 100
		l.GPUUtilization = l.Utilization
	}
	if g.AWS != nil {
		l.Min, l.Max = max(l.Min, g.AWS.Min), min(l.Max, g.AWS.Max)
	}
	return l
}

// InvalidConfig names the faults in the template, the tags and the read of EKS. The schema cannot catch
// the template's, since its rules may not scan strings of unbounded length.
func (g *Group) InvalidConfig() *step.Refusal {
	template, path := g.Object.Spec.Template, field.NewPath("spec", "template")
	invalid := metav1validation.ValidateLabels(template.Labels, path.Child("labels"))
	for i, taint := range template.Taints { // A taint's key and value are written as a label's are.
		invalid = append(invalid, metav1validation.ValidateLabels(map[string]string{taint.Key: taint.Value}, path.Child("taints").Index(i))...)
	}
	var faults []string
	for _, fault := range invalid {
		faults = append(faults, fmt.Sprintf("%s: %.100q is not a valid key or value: use at most 63 letters, digits, '-', '_' and '.'", fault.Field, fault.BadValue))
	}
	slices.Sort(faults)

	all, unread := slices.Concat(slices.Compact(faults), g.hints.Faults), ManagedUnread(g.AWS)
	if unread != nil {
		all = append(all, unread.Message)
	}
	switch {
	case len(faults) > 0:
		return &step.Refusal{Reason: reason.TemplateInvalid, Message: strings.Join(all, "; ")}
	case len(g.hints.Faults) > 0:
		return &step.Refusal{Reason: reason.TagUnreadable, Message: strings.Join(all, "; ")}
	}
	return unread
}
