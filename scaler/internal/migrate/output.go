package migrate

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/scaler/internal/compat"
)

// Format is the value of --output.
type Format string

// The formats.
const (
	AsValues    Format = "values"
	AsManifests Format = "manifests"
	AsJSON      Format = "json"
)

// Write prints what is to be installed to out. The findings go to messages, unless they are part of the JSON.
// namespace is Spillway's.
func (m *Migration) Write(out, messages io.Writer, format Format, namespace string) error {
	m.sortFindings()
	if format == AsJSON {
		return cli.WriteJSON(out, m)
	}
	defer m.writeFindings(messages)
	if format == AsManifests {
		return m.Values.writeManifests(out, namespace)
	}
	return writeYAML(out, "", m.Values)
}

func writeYAML[T any](w io.Writer, prefix string, document T) error {
	text, err := cli.YAML(document)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s", prefix, text)
	}
	return err
}

// writeManifests prints the values that are objects as such, after a comment with the others.
func (v Values) writeManifests(w io.Writer, namespace string) error {
	others, err := cli.YAML(Values{AWS: v.AWS, Scaler: v.Scaler})
	errs := []error{err}
	if string(others) != "{}\n" {
		fmt.Fprintln(w, "# Patch these into the Deployment spillway-scaler. The region is its variable AWS_REGION.")
		for line := range strings.Lines(string(others)) {
			cli.Line(w, "#   %s", strings.TrimSuffix(line, "\n"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.NodeGroups)) {
		errs = append(errs, writeYAML(w, "---\n", v1alpha1.NodeGroup{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "NodeGroup"},
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       v.NodeGroups[name],
		}))
	}
	if v.ExpanderPriorities != "" {
		errs = append(errs, writeYAML(w, "---\n", corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: compat.PrioritiesName},
			Data:       map[string]string{"priorities": v.ExpanderPriorities},
		}))
	}
	return errors.Join(errs...)
}

// writeFindings prints one heading, and one advice, for those of a result and a reason.
func (m *Migration) writeFindings(w io.Writer) {
	source := "the arguments"
	if m.Deployment != "" {
		source = "the Deployment " + m.Deployment
	}
	cli.Line(w, "From %s: %s in a dry run. Nothing was changed.", source, plural.Count(len(m.Values.NodeGroups), "NodeGroup"))
	alike := func(i, j int) bool {
		return j >= 0 && j < len(m.Findings) && m.Findings[i].Result == m.Findings[j].Result && m.Findings[i].Reason == m.Findings[j].Reason
	}
	for i, f := range m.Findings {
		if !alike(i, i-1) {
			fmt.Fprintf(w, "\n%s: %s\n", f.Result, f.Reason)
		}
		var item strings.Builder
		cli.Paragraph(&item, "    ", strings.TrimPrefix(strings.Join(f.Groups, ", ")+": "+f.Message, ": "))
		fmt.Fprint(w, "  - ", strings.TrimLeft(item.String(), " "))
		if !alike(i, i+1) && f.Result != Note {
			cli.Paragraph(w, "    > ", f.Advice)
		}
	}
}
