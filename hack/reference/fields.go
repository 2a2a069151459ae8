package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

// borrowed are fields of Kubernetes' own types, whose insides its manual describes.
var borrowed = []string{"conditions", "nodeSelector", "taints"}

func writeFields(p *page, dir string) error {
	files, err := filepath.Glob(filepath.Join(dir, "spillway.sh_*.yaml"))
	if err != nil {
		return err
	}
	p.paragraph("`kubectl explain` prints the same from a cluster.")
	for _, path := range files {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		for _, version := range crd.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			p.section(fmt.Sprintf("%s (%s/%s)", crd.Spec.Names.Kind, crd.Spec.Group, version.Name))
			p.paragraph(prose(root.Description))
			for _, part := range []string{"spec", "status"} {
				p.table("Field", "Type", "Default", "Meaning")
				writeProperties(p, part, root.Properties[part])
			}
		}
	}
	return nil
}

func writeProperties(p *page, path string, parent schema) {
	if parent.Items != nil {
		path, parent = path+"[]", *parent.Items.Schema
	}
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		property, byDefault := parent.Properties[name], ""
		if property.Default != nil && property.Type != "object" {
			byDefault = strings.Trim(string(property.Default.Raw), `"`)
		}
		p.row(code(path+"."+name), typeOf(property), code(byDefault), prose(property.Description))
		if !slices.Contains(borrowed, name) {
			writeProperties(p, path+"."+name, property)
		}
	}
}

func typeOf(s schema) string {
	switch {
	case len(s.Enum) > 0:
		var values []string
		for _, value := range s.Enum {
			values = append(values, strings.Trim(string(value.Raw), `"`))
		}
		return code(values...)
	case s.Items != nil:
		return "list of " + typeOf(*s.Items.Schema)
	case s.AdditionalProperties != nil:
		return "map of " + typeOf(*s.AdditionalProperties.Schema)
	case s.XIntOrString:
		return "quantity"
	case s.Minimum != nil && s.Maximum != nil:
		return fmt.Sprintf("%s, %.0f to %.0f", s.Type, *s.Minimum, *s.Maximum)
	default:
		return s.Type
	}
}
