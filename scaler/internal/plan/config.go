package plan

import (
	"fmt"
	"slices"
	"strings"

	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"spillway.sh/spillway/internal/reason"
)

// badConfig names the faults that the schema cannot catch: its rules may not scan strings of unbounded length.
func (g *group) badConfig() *refusal {
	template, path := g.object.Spec.Template, field.NewPath("spec", "template")
	invalid := metav1validation.ValidateLabels(template.Labels, path.Child("labels"))
	for i, taint := range template.Taints { // A taint's key and value are written as a label's are.
		invalid = append(invalid, metav1validation.ValidateLabels(map[string]string{taint.Key: taint.Value}, path.Child("taints").Index(i))...)
	}
	var faults []string
	for _, fault := range invalid {
		faults = append(faults, fmt.Sprintf("%s: %.100q is not a valid key or value: use at most 63 letters, digits, '-', '_' and '.'", fault.Field, fault.BadValue))
	}
	slices.Sort(faults)
	switch {
	case len(faults) > 0:
		return &refusal{reason.TemplateInvalid, strings.Join(append(slices.Compact(faults), g.hints.Faults...), "; ")}
	case len(g.hints.Faults) > 0:
		return &refusal{reason.TagUnreadable, strings.Join(g.hints.Faults, "; ")}
	}
	return nil
}
