package migrate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"spillway.sh/spillway/internal/reason"
)

// copyPlacement lets the scaler run where Cluster Autoscaler does. The webhook may too, since all other nodes may go.
func (m *Migration) copyPlacement() {
	pod, scaler := m.from.pod, &m.Values.Scaler
	scaler.NodeSelector, scaler.Tolerations = pod.NodeSelector, pod.Tolerations
	m.Values.Webhook.Tolerations = pod.Tolerations
	if pod.Affinity != nil && pod.Affinity.NodeAffinity != nil { // Its other affinities select its own pods.
		scaler.Affinity = &corev1.Affinity{NodeAffinity: pod.Affinity.NodeAffinity}
	}
}

var (
	// routeVariable matches the variables that say how AWS is reached, and none that holds an identity.
	routeVariable  = regexp.MustCompile(`^((?i:https?|no)_(PROXY|proxy)|AWS_ENDPOINT_URL\w*|AWS_USE_(FIPS|DUALSTACK)_ENDPOINT)$`)
	regionVariable = regexp.MustCompile(`^AWS_(DEFAULT_)?REGION$`)
	regionName     = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`)
	// everyPodsVariable matches a reference that the kubelet fills in for the scaler too.
	everyPodsVariable = regexp.MustCompile(`\$\(KUBERNETES_\w+\)`)
)

// copyVariables lets the scaler reach AWS in the same way as Cluster Autoscaler, and reports what it has to leave out.
func (m *Migration) copyVariables() {
	env := m.from.env
	leaveOut := func(name, why string) {
		m.report(Warning, topicAWS, reason.VariableNotCopied, "%s %s", name, why)
	}
	for _, name := range slices.Sorted(maps.Keys(env.values)) {
		switch value := env.values[name]; {
		case value != "" && (name == "AWS_CA_BUNDLE" || name == "SSL_CERT_FILE"):
			leaveOut(name, "names a file that the scaler's pod does not have")
		case !routeVariable.MatchString(name):
			continue
		case strings.Contains(value, "@"):
			leaveOut(name, "seems to hold a password")
		case reference.MatchString(everyPodsVariable.ReplaceAllString(value, "")):
			leaveOut(name, "refers to a variable whose value is unknown")
		default:
			m.Values.Scaler.Env = append(m.Values.Scaler.Env, corev1.EnvVar{Name: name, Value: value})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env.unread)) {
		if routeVariable.MatchString(name) || regionVariable.MatchString(name) {
			leaveOut(name, "comes from "+env.unread[name]+", which was not read")
		}
	}
	for _, source := range env.unreadSources {
		m.report(Unknown, topicAWS, reason.VariableNotCopied, "%s was not read, and may set a region or a proxy", source)
	}
}

func (m *Migration) copyRegion() {
	values := m.from.env.values
	region := strings.ToLower(strings.TrimSpace(cmp.Or(values["AWS_REGION"], values["AWS_DEFAULT_REGION"])))
	if regionName.MatchString(region) {
		m.Values.AWS.Region = region
	} else if region != "" {
		m.report(Warning, topicAWS, reason.NoRegion, "the Deployment's region, %q, is not a region's name, and is left out", region)
	}
}
