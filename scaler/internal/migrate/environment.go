package migrate

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxVariableBytes bounds what one reference to a variable adds to an argument.
const maxVariableBytes = 1024

// environment is a container's variables, as far as they can be known without reading a Secret.
type environment struct {
	values map[string]string
	// unread says where each variable of unknown value comes from, such as "the Secret proxy".
	unread map[string]string
	// unreadSources are the Secrets and ConfigMaps of envFrom whose keys are unknown, in the same words.
	unreadSources []string
}

func readEnvironment(container corev1.Container, namespace string, configMap ConfigMapGetter) *environment {
	e := &environment{values: map[string]string{}, unread: map[string]string{}}
	for _, from := range container.EnvFrom {
		if from.SecretRef != nil {
			e.unreadSources = append(e.unreadSources, "the Secret "+from.SecretRef.Name)
		}
		if from.ConfigMapRef == nil {
			continue
		}
		cm, err := configMap(namespace, from.ConfigMapRef.Name)
		if err != nil {
			e.unreadSources = append(e.unreadSources, "the ConfigMap "+from.ConfigMapRef.Name)
			continue
		}
		for key, value := range cm.Data {
			e.set(from.Prefix+key, value)
		}
	}
	for _, variable := range container.Env {
		if value, unreadSource := valueOf(variable, namespace, configMap); unreadSource == "" {
			e.set(variable.Name, e.expand(value))
		} else {
			delete(e.values, variable.Name)
			e.unread[variable.Name] = unreadSource
		}
	}
	return e
}

// valueOf returns a variable's value or, if that is unknown, where it comes from.
func valueOf(variable corev1.EnvVar, namespace string, configMap ConfigMapGetter) (value, unreadSource string) {
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value, ""
	case from.SecretKeyRef != nil:
		return "", "the Secret " + from.SecretKeyRef.Name
	case from.ConfigMapKeyRef != nil:
		if cm, err := configMap(namespace, from.ConfigMapKeyRef.Name); err == nil {
			if value, has := cm.Data[from.ConfigMapKeyRef.Key]; has {
				return value, ""
			}
		}
		return "", "the ConfigMap " + from.ConfigMapKeyRef.Name
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace" && namespace != "":
		return namespace, ""
	}
	return "", "the running pod"
}

func (e *environment) set(name, value string) {
	e.values[name] = value
	delete(e.unread, name)
}

var assignment = regexp.MustCompile(`^(\w+)=(.*?);?$`)

// assign takes each NAME=value among the words that come before a program, as env and a shell do.
func (e *environment) assign(words []string) {
	for _, word := range words {
		if match := assignment.FindStringSubmatch(word); match != nil {
			e.set(match[1], e.expand(match[2]))
		}
	}
}

// reference matches a variable as the kubelet or a shell writes it.
var reference = regexp.MustCompile(`\$\(\w+\)|\$\{\w+\}|\$[A-Za-z_]\w*`)

// expand leaves a reference to an unknown variable as it is written.
func (e *environment) expand(text string) string {
	if len(text) > maxVariableBytes {
		return text
	}
	return reference.ReplaceAllStringFunc(text, func(written string) string {
		if value, known := e.values[strings.Trim(written, "$(){}")]; known && len(value) <= maxVariableBytes {
			return value
		}
		return written
	})
}
