package v1alpha1

import (
	"os"
	"path/filepath"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// The API server may store a number that its int32 field cannot hold. No daemon could then list that resource at all.
func TestEveryNumberInASpecIsBounded(t *testing.T) {
	numbers := 0
	var walk func(path string, schema apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		if schema.Type == "integer" {
			if numbers++; schema.Minimum == nil || schema.Maximum == nil {
				t.Errorf("%s needs a Minimum and a Maximum", path)
			}
		}
		for name, property := range schema.Properties {
			walk(path+"."+name, property)
		}
	}
	files, _ := filepath.Glob("../../manifests/crds/*.yaml")
	for _, file := range files {
		var crd apiextensionsv1.CustomResourceDefinition
		if text, err := os.ReadFile(file); err != nil || yaml.Unmarshal(text, &crd) != nil {
			t.Fatalf("%s cannot be read: %v", file, err)
		}
		walk(crd.Spec.Names.Kind, crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	}
	if numbers == 0 {
		t.Error("no number was found")
	}
}
