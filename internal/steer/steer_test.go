package steer

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"spillway.sh/spillway/api/v1alpha1"
)

const (
	open  = "{key: spillway.sh/admit-before, operator: DoesNotExist}"
	later = `{key: spillway.sh/admit-before, operator: Gt, values: ["1000"]}`
	zoneA = "{key: zone, operator: In, values: [a]}"
	zoneB = "{key: zone, operator: In, values: [b]}"
)

func parse[T any](tb testing.TB, text string) *T {
	tb.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		tb.Fatal(err)
	}
	return &value
}

func requiring(terms string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
}

func all(expressions string) string { return "{matchExpressions: [" + expressions + "]}," }

func TestAddAndStrip(t *testing.T) {
	const (
		notN1     = "matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]"
		preferred = "preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]"
	)
	for name, c := range map[string]struct{ own, steered string }{
		"no terms": {"{}", requiring(all(open) + all(later))},
		"a or b": {
			requiring(all(zoneA) + all(zoneB)),
			requiring(all(zoneA+","+open) + all(zoneA+","+later) + all(zoneB+","+open) + all(zoneB+","+later)),
		},
		"an empty term": {requiring("{}," + all(zoneA)), requiring("{}," + all(zoneA+","+open) + all(zoneA+","+later))},
		"fields only": {
			requiring("{" + notN1 + "}"),
			requiring("{" + notN1 + ", matchExpressions: [" + open + "]}, {" + notN1 + ", matchExpressions: [" + later + "]}"),
		},
		"the user's own term on our label": {requiring(all(open)), requiring(all(open+","+open) + all(open+","+later))},
		"preferences and pod affinity": {
			"affinity: {podAntiAffinity: {}, nodeAffinity: {" + preferred + "}}",
			"affinity: {podAntiAffinity: {}, nodeAffinity: {" + preferred + ", requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + all(open) + all(later) + "]}}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			own := parse[corev1.PodSpec](t, c.own)
			steered := *own
			Add(&steered, 1000)
			stripped := steered
			if stamp, found := Strip(&stripped); stamp != 1000 || !found {
				t.Errorf("Strip returned %v, %v", stamp, found)
			}
			// Compared last, so that a write through a shared pointer shows.
			want := []*corev1.PodSpec{parse[corev1.PodSpec](t, c.own), parse[corev1.PodSpec](t, c.steered), parse[corev1.PodSpec](t, c.own)}
			if diff := cmp.Diff(want, []*corev1.PodSpec{own, &steered, &stripped}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAddLeavesASelectorThatMatchesNothing(t *testing.T) {
	for _, text := range []string{requiring(""), requiring("{}")} {
		spec := parse[corev1.PodSpec](t, text)
		Add(spec, 1000)
		if diff := cmp.Diff(parse[corev1.PodSpec](t, text), spec); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStripLeavesTheUsersOwnUseOfOurLabel(t *testing.T) {
	for _, terms := range []string{
		all(open),
		all(later),
		all(later) + all(open),
		all(zoneA+","+open) + all(zoneB+","+later),
		all(open) + all("{key: spillway.sh/admit-before, operator: Gt, values: [soon]}"),
		all(open) + all("{key: spillway.sh/admit-before, operator: Gt}"),
	} {
		spec := parse[corev1.PodSpec](t, requiring(terms))
		_, found := Strip(spec)
		if diff := cmp.Diff(parse[corev1.PodSpec](t, requiring(terms)), spec); found || diff != "" {
			t.Errorf("%s: found: %v\n%s", terms, found, diff)
		}
	}
}

func TestStripKeepsWhatALaterWebhookMeant(t *testing.T) {
	for name, terms := range map[string]string{
		"appended to each term":  all(open+","+zoneA) + all(later+","+zoneA),
		"prepended to each term": all(zoneA+","+open) + all(zoneA+","+later),
		"added to the first":     all(open+","+zoneA) + all(later),
		"added to the last":      all(open) + all(later+","+zoneA),
		"added as a term":        all(open) + all(later) + all(zoneA),
	} {
		spec := parse[corev1.PodSpec](t, requiring(terms))
		Strip(spec)
		if diff := cmp.Diff(parse[corev1.PodSpec](t, requiring(all(zoneA))), spec); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestStripIsFreeWithoutTheRule(t *testing.T) {
	spec := parse[corev1.PodSpec](t, requiring(all(zoneA)+all(zoneB)))
	if n := testing.AllocsPerRun(100, func() { Strip(spec) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAdmittedOnAgreesWithTheScheduler(t *testing.T) {
	var pod corev1.Pod
	Add(&pod.Spec, 1000)
	for label, want := range map[string]bool{
		"absent": true, "1001": true, "01001": true,
		"1000": false, "999": false, "": false, "soon": false, "1e9": false, "99999999999999999999": false,
	} {
		var node corev1.Node
		if label != "absent" {
			node.Labels = map[string]string{v1alpha1.LabelAdmitBefore: label}
		}
		scheduler, err := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(&node)
		if ours := Stamp(1000).AdmittedOn(node.Labels); err != nil || ours != want || scheduler != want {
			t.Errorf("label %q: we say %v, the scheduler %v (%v), want %v", label, ours, scheduler, err, want)
		}
	}
}

func TestStamp(t *testing.T) {
	stamp := ForPod(time.UnixMilli(1767225603123))
	if back, err := Parse(stamp.String()); stamp.String() != "1767225600123" || err != nil || At(back.Time()) != stamp {
		t.Errorf("%v reads back as %v (%v)", stamp, back, err)
	}
}

func TestTolerateAgreesWithKubernetes(t *testing.T) {
	taint := &corev1.Taint{Key: v1alpha1.TaintCPUBlock, Effect: corev1.TaintEffectNoSchedule}
	for _, text := range []string{
		"{operator: Exists}",
		"{operator: Exists, effect: NoSchedule}",
		"{operator: Exists, effect: NoExecute}",
		"{operator: Exists, key: other}",
		"{key: " + taint.Key + "}",
		"{key: " + taint.Key + ", value: x}",
	} {
		own := parse[corev1.Toleration](t, text)
		spec := corev1.PodSpec{Tolerations: []corev1.Toleration{*own}}
		if added := Tolerate(&spec, BlockToleration()); added == own.ToleratesTaint(klog.Background(), taint, false) {
			t.Errorf("beside %s, added: %v", text, added)
		}
		if Tolerate(&spec, BlockToleration()) {
			t.Errorf("beside %s, added twice", text)
		}
	}
}

func BenchmarkStrip(b *testing.B) {
	var steered corev1.PodSpec
	Add(&steered, 1000)
	b.ReportAllocs()
	for b.Loop() {
		spec := steered
		Strip(&spec)
	}
}
