package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/cli"
)

const program = "cluster-autoscaler"

// ConfigMapGetter returns a ConfigMap of the cluster or of the input.
type ConfigMapGetter func(namespace, name string) (*corev1.ConfigMap, error)

// Autoscaler is an installed Cluster Autoscaler.
type Autoscaler struct {
	// Deployment is NAMESPACE/NAME, or empty if only the arguments are known.
	Deployment string
	// Args are what the program gets, with the references to known variables expanded.
	Args []string

	env *environment
	pod corev1.PodSpec
	// configMap reads from where the Deployment came from.
	configMap ConfigMapGetter
}

// Find returns the Deployment that is called NAME or NAMESPACE/NAME. With no name, it returns the only Cluster Autoscaler.
func Find(deployments []appsv1.Deployment, name string, configMap ConfigMapGetter) (*Autoscaler, error) {
	var found []*appsv1.Deployment
	var names []string
	for i := range deployments {
		d := &deployments[i]
		runsIt := slices.ContainsFunc(d.Spec.Template.Spec.Containers, isAutoscaler)
		if name == "" && runsIt || name != "" && (name == d.Name || name == fullName(d)) {
			found, names = append(found, d), append(names, cmp.Or(fullName(d), "a list of arguments"))
		}
	}
	switch {
	case len(found) > 1:
		return nil, fmt.Errorf("there are several Cluster Autoscalers, %s: name one as NAMESPACE/NAME", cli.Some(names))
	case len(found) == 1:
		return newAutoscaler(found[0], configMap)
	case name != "":
		return nil, fmt.Errorf("there is no Deployment %q", name)
	}
	return nil, errors.New("no Deployment runs " + program + ": name it as NAMESPACE/NAME, or give its manifest with --filename")
}

func fullName(d *appsv1.Deployment) string { return strings.TrimPrefix(d.Namespace+"/"+d.Name, "/") }

func isAutoscaler(c corev1.Container) bool {
	image, _, _ := strings.Cut(path.Base(strings.ReplaceAll(c.Image, "@", ":")), ":")
	return c.Name == program || image == program || len(c.Command) > 0 && path.Base(c.Command[0]) == program
}

func newAutoscaler(d *appsv1.Deployment, configMap ConfigMapGetter) (*Autoscaler, error) {
	a := &Autoscaler{Deployment: fullName(d), pod: d.Spec.Template.Spec, configMap: configMap}
	i := slices.IndexFunc(a.pod.Containers, isAutoscaler)
	if i < 0 && len(a.pod.Containers) != 1 {
		return nil, fmt.Errorf("no container of the Deployment %q runs %s", a.Deployment, program)
	}
	container := a.pod.Containers[max(i, 0)]
	a.env = readEnvironment(container, d.Namespace, configMap)
	var err error
	a.Args, err = readArguments(slices.Concat(container.Command, container.Args), a.env)
	return a, err
}
