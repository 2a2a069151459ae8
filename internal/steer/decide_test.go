package steer

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/reason"
)

func TestDecide(t *testing.T) {
	const (
		in, out = `annotations: {spillway.sh/steer: "true"}`, `annotations: {spillway.sh/steer: "false"}`
		host    = "{key: kubernetes.io/hostname, operator: In, values: [n1, n2]}"
	)
	spread := func(key, when string) string {
		return "topologySpreadConstraints: [{maxSkew: 1, topologyKey: " + key + ", whenUnsatisfiable: " + when + "}]"
	}
	beside := func(kind, key string) string {
		return "affinity: {" + kind + ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " + key + "}]}}"
	}
	for name, c := range map[string]struct {
		meta, spec, namespaceLabel string
		optInOnly                  bool
		defaultPriority            int32
		want                       reason.Reason
		warnings                   int
	}{
		"plain":                   {want: reason.Steered},
		"mirror":                  {meta: "annotations: {kubernetes.io/config.mirror: x}", spec: "nodeName: n1", want: reason.MirrorPod},
		"nodeName":                {meta: in, spec: "nodeName: n1", want: reason.NodeNamed},
		"DaemonSet":               {meta: in + ", ownerReferences: [{kind: DaemonSet, controller: true}]", want: reason.DaemonSetPod},
		"DaemonSet only an owner": {meta: "ownerReferences: [{kind: DaemonSet}]", want: reason.Steered},
		"kube-system":             {meta: in + ", namespace: kube-system", want: reason.SystemNamespace},
		"our namespace":           {meta: "namespace: ours", want: reason.SystemNamespace},

		"pod out":                 {meta: out, namespaceLabel: "true", want: reason.OptedOut},
		"pod in":                  {meta: in, namespaceLabel: "false", want: reason.Steered},
		"namespace out":           {namespaceLabel: "False", want: reason.OptedOut},
		"namespace in":            {namespaceLabel: "yes", optInOnly: true, want: reason.Steered},
		"nobody in":               {optInOnly: true, want: reason.NotOptedIn},
		"as people write it":      {meta: `annotations: {spillway.sh/steer: "\uFEFF FALSE\r\n"}`, want: reason.OptedOut},
		"a typo on the pod":       {meta: "annotations: {spillway.sh/steer: ture}", namespaceLabel: "false", want: reason.OptedOut, warnings: 1},
		"a typo in both":          {meta: `annotations: {spillway.sh/steer: ""}`, namespaceLabel: "nope", want: reason.Steered, warnings: 2},
		"a typo, and default off": {namespaceLabel: "ture", optInOnly: true, want: reason.NotOptedIn, warnings: 1},

		"host selector":         {meta: in, spec: "nodeSelector: {kubernetes.io/hostname: n1}", want: reason.PinnedToHost},
		"hosts in every term":   {spec: requiring(all(host) + "{}," + all(zoneA+","+host)), want: reason.PinnedToHost},
		"hosts or a zone":       {spec: requiring(all(host) + all(zoneA)), want: reason.Steered},
		"a node by name":        {spec: requiring("{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}"), want: reason.PinnedToHost},
		"any node but one":      {spec: requiring("{matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]}"), want: reason.Steered},
		"on another pod's host": {spec: beside("podAffinity", corev1.LabelHostname), want: reason.PinnedToHost},
		"in another pod's zone": {spec: beside("podAffinity", "zone"), want: reason.Steered},
		"off another's host":    {spec: beside("podAntiAffinity", corev1.LabelHostname), want: reason.Steered},

		"high priority":               {spec: "priority: 1", want: reason.MayPreempt},
		"high, but never preempts":    {spec: "priority: 1, preemptionPolicy: Never", want: reason.Steered},
		"high, and the pod in":        {meta: in, spec: "priority: 1", want: reason.Steered},
		"high, and its namespace in":  {namespaceLabel: "true", spec: "priority: 1", want: reason.MayPreempt},
		"at a raised default":         {spec: "priority: 100", defaultPriority: 100, want: reason.Steered},
		"zero over a lowered default": {spec: "priority: 0", defaultPriority: -1, want: reason.MayPreempt},

		"gated":                    {meta: in, spec: "schedulingGates: [{name: queue}]", want: reason.SchedulingGated},
		"hard spread on hosts":     {spec: spread(corev1.LabelHostname, "DoNotSchedule"), want: reason.SpreadOverHosts},
		"soft spread on hosts":     {spec: spread(corev1.LabelHostname, "ScheduleAnyway") + ", nodeSelector: {a: b}", want: reason.Steered},
		"hard spread on zones":     {spec: spread("zone", "DoNotSchedule"), want: reason.Steered},
		"hard spread and selector": {spec: spread("zone", "DoNotSchedule") + ", nodeSelector: {a: b}", want: reason.SpreadWithSelector},
		"hard spread and affinity": {spec: spread("zone", "DoNotSchedule") + ", " + requiring(all(zoneA)), want: reason.SpreadWithSelector},
	} {
		t.Run(name, func(t *testing.T) {
			s := Settings{OwnNamespace: "ours", ByDefault: !c.optInOnly, DefaultPriority: c.defaultPriority}
			if c.namespaceLabel != "" {
				s.NamespaceLabels = map[string]string{v1alpha1.KeySteer: c.namespaceLabel}
			}
			got := Decide(parse[corev1.Pod](t, "{metadata: {"+c.meta+"}, spec: {"+c.spec+"}}"), s)
			if got.Reason != c.want || len(got.Warnings) != c.warnings {
				t.Errorf("got %+v, want %s with %d warnings", got, c.want, c.warnings)
			}
		})
	}
}

func TestDefaultPriority(t *testing.T) {
	for classes, want := range map[string]int32{
		"[{value: 5}]": 0,
		"[{value: 9, globalDefault: true}, {value: 1}, {value: 7, globalDefault: true}]": 7,
	} {
		if got := DefaultPriority(*parse[[]schedulingv1.PriorityClass](t, classes)); got != want {
			t.Errorf("%s: got %d, want %d", classes, got, want)
		}
	}
}
