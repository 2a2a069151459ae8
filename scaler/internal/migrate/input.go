package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// maxInputBytes is enough for all the Deployments and ConfigMaps of a namespace.
const maxInputBytes = 16 << 20

const inputHelp = "give Cluster Autoscaler's manifests, as `helm get manifest` or `kubectl get -o yaml` prints them, or its arguments"

// Input is what a file holds. Arguments by themselves are kept as a Deployment that has no name.
type Input struct {
	Deployments []appsv1.Deployment
	configMaps  []corev1.ConfigMap
}

var (
	// commandLine matches text that, after any comments and variables, starts with a flag or with the program.
	commandLine = regexp.MustCompile(`^(\s*#.*\n)*\s*(\$ +)?(\w+=\S*\s+)*["']?(--?[A-Za-z]|(\S*/)?cluster-autoscaler["']?(\s|$))`)
	// listComma matches the comma after a quoted argument that was copied from a list, as in Terraform or JSON.
	listComma = regexp.MustCompile(`(["']),(\s|$)`)
)

// ReadInput reads manifests in YAML or JSON, a list of arguments in either, or a command line.
func ReadInput(r io.Reader) (*Input, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxInputBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxInputBytes {
		return nil, fmt.Errorf("it is larger than %d MiB: %s", maxInputBytes>>20, inputHelp)
	}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text)))
	in := &Input{}
	if commandLine.Match(text) {
		words, err := splitCommand(listComma.ReplaceAllString(string(text), "$1$2"))
		in.addArguments(corev1.Container{Args: words})
		return in, err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), len(text))
	for number := 1; ; number++ {
		var document json.RawMessage
		if err = decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = in.add(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %.300s; %s", number, err.Error(), inputHelp)
		}
	}
	if len(in.Deployments) == 0 {
		return nil, errors.New("it has no Deployment and no arguments: " + inputHelp)
	}
	return in, nil
}

// add takes one document. It skips objects of other kinds.
func (in *Input) add(document json.RawMessage) error {
	switch {
	case len(document) == 0 || string(document) == "null":
		return nil
	case document[0] == '[':
		var args []string
		if json.Unmarshal(document, &args) != nil {
			return errors.New("it is a list of something other than strings")
		}
		in.addArguments(corev1.Container{Args: args})
		return nil
	case document[0] != '{':
		return errors.New("it is neither an object nor a list")
	}
	var object struct {
		Kind  string
		Items []json.RawMessage
		// These are set in a container that was cut out of its Deployment.
		Command, Args []string
	}
	if err := json.Unmarshal(document, &object); err != nil {
		return err
	}
	switch kind := strings.ToLower(object.Kind); {
	case kind == "deployment":
		return decodeOnto(&in.Deployments, document)
	case kind == "configmap":
		return decodeOnto(&in.configMaps, document)
	case kind == "list":
		return in.addItems(object.Items)
	case kind == "" && len(object.Command)+len(object.Args) > 0:
		var container corev1.Container
		err := json.Unmarshal(document, &container)
		in.addArguments(container)
		return err
	}
	return nil
}

// addItems refuses nested lists, each level of which would be decoded once more.
func (in *Input) addItems(items []json.RawMessage) error {
	for _, item := range items {
		var inner struct{ Items json.RawMessage }
		if json.Unmarshal(item, &inner) != nil || inner.Items != nil {
			return errors.New("an item of the List is not a single object")
		}
		if err := in.add(item); err != nil {
			return err
		}
	}
	return nil
}

func decodeOnto[T any](objects *[]T, document json.RawMessage) error {
	var object T
	err := json.Unmarshal(document, &object)
	*objects = append(*objects, object)
	return err
}

func (in *Input) addArguments(container corev1.Container) {
	var d appsv1.Deployment
	container.Name = program
	d.Spec.Template.Spec.Containers = []corev1.Container{container}
	in.Deployments = append(in.Deployments, d)
}

// ConfigMap is a [ConfigMapGetter]. A manifest with no namespace goes into whichever it is applied to, so it matches any.
func (in *Input) ConfigMap(namespace, name string) (*corev1.ConfigMap, error) {
	i := slices.IndexFunc(in.configMaps, func(cm corev1.ConfigMap) bool {
		return cm.Name == name && (cm.Namespace == namespace || cm.Namespace == "" || namespace == "")
	})
	if i < 0 {
		return nil, errors.New("the input does not have it")
	}
	return &in.configMaps[i], nil
}
