package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/reading"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func newPod(name, request string, changes ...func(*corev1.Pod)) corev1.Pod {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, CreationTimestamp: metav1.NewTime(noon.Add(-time.Minute))},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: name, Resources: corev1.ResourceRequirements{Requests: cpu(request)}}}},
		Status:     corev1.PodStatus{Phase: corev1.PodPending},
	}
	for _, change := range changes {
		change(&pod)
	}
	return pod
}

func steered(pod *corev1.Pod) { steer.Add(&pod.Spec, steer.ForPod(pod.CreationTimestamp.Time)) }

func on(node string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Status.Phase = node, corev1.PodRunning }
}

func newNode(name string, m marks.Marks) corev1.Node {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: "a"}}}
	node.Status.Allocatable = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), corev1.ResourcePods: resource.MustParse("110")}
	return *m.Apply(node)
}

func closedAt(t time.Time) marks.Marks {
	return marks.Marks{Soft: true, Labelled: true, Label: steer.At(t).String()}
}

func TestEveryCharacterStaysText(t *testing.T) {
	var all strings.Builder
	for r := range rune(0x3000) {
		all.WriteRune(r)
	}
	text := all.String() + "\ufeff\U000e0001"
	var line, paragraph, table, document bytes.Buffer
	Line(&line, "%s", text+"\x9b\xff")
	Paragraph(&paragraph, "", text)
	WriteTable(&table, [][]string{{text, "\xff\t"}})
	var back string
	if err := WriteJSON(&document, text); err != nil || json.Unmarshal(document.Bytes(), &back) != nil || back != text {
		t.Errorf("JSON does not carry the text: %v", err)
	}
	for name, printed := range map[string]string{
		"line": line.String(), "table": table.String(), "json": document.String(), "paragraph": strings.ReplaceAll(paragraph.String(), "\n", " "),
	} {
		if i := strings.IndexFunc(strings.TrimSuffix(printed, "\n"), func(r rune) bool { return !unicode.IsGraphic(r) }); i >= 0 || strings.ToValidUTF8(printed, "") != printed {
			t.Errorf("%s has a control character at %d, or is not UTF-8", name, i)
		}
	}
	if got, want := Text("größe\x1b[2J\n"), `größe\x1b[2J\n`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHeldIsWhatOnlyMarksKeepOff(t *testing.T) {
	closed, blocked := closedAt(noon.Add(-time.Hour)), marks.Marks{Hard: true}
	for name, c := range map[string]struct {
		marks marks.Marks
		pod   corev1.Pod
		held  bool
	}{
		"steered":             {closed, newPod("p", "1", steered), true},
		"not steered":         {closed, newPod("p", "1"), false},
		"older than the gate": {closedAt(noon), newPod("p", "1", steered), false},
		"too large anyway":    {closed, newPod("p", "1500m", steered), false},
		"for other nodes":     {closed, newPod("p", "1", steered, func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{"pool": "x"} }), false},
		"running":             {closed, newPod("p", "0", steered, on("n")), false},
		"blocked":             {blocked, newPod("p", "1"), true},
		"let past the block":  {blocked, newPod("p", "1", func(p *corev1.Pod) { steer.Tolerate(&p.Spec, steer.BlockToleration()) }), false},
	} {
		view := &View{Now: noon, Nodes: []corev1.Node{newNode("n", c.marks)}}
		if got := statusOf(view, []corev1.Pod{c.pod, newPod("resident", "3", on("n"))}).HeldPods; len(got) == 1 != c.held {
			t.Errorf("%s: held are %v", name, got)
		}
	}
}

func TestUnderRequested(t *testing.T) {
	ofWeb := func(hash string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Labels = map[string]string{"pod-template-hash": hash}
			p.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-" + hash, Controller: new(true)}}
		}
	}
	running := func(image string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.Spec.Containers[0].Image = image }
	}
	pods := []corev1.Pod{
		newPod("old", "100m", ofWeb("a")), newPod("new", "100m", ofWeb("b")), newPod("unmeasured", "100m", ofWeb("b")),
		newPod("build-17", "100m", running("ci")), newPod("build-23", "100m", running("ci")),
		newPod("honest", "1"), newPod("tiny", "10m"), newPod("none", "0"),
		newPod("limited", "100m", func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Limits = cpu("450m") }),
		newPod("whole", "0", func(p *corev1.Pod) { p.Spec.Resources = &corev1.ResourceRequirements{Requests: cpu("1")} }),
	}
	used := usage{{"shop", "whole"}: {"app": 1500, "proxy": 700}}
	for name, millis := range map[string]int64{"build-17": 500, "build-23": 700, "old": 1000, "new": 2020, "honest": 1900, "tiny": 150, "none": 240, "limited": 452} {
		used[podName{"shop", name}] = map[string]int64{"app": millis}
	}
	var got []string
	for _, u := range underRequested(pods, used) {
		got = append(got, fmt.Sprint(u))
	}
	want := []string{
		"{{shop Deployment web app} 2 100 1510 1500}", "{{shop Pod whole } 1 1000 2200 2200}",
		"{{shop Pod build-* app} 2 100 600 600}", "{{shop Pod limited app} 1 100 452 450}", "{{shop Pod none app} 1 0 240 200}",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Scripts depend on these names.
func TestStatusJSON(t *testing.T) {
	group := v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: v1alpha1.NodeGroupSpec{AutoScalingGroup: "Web"}, Status: v1alpha1.NodeGroupStatus{
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: "FromTheFuture", Message: "why"}},
		InForce:    &v1alpha1.SettingsInForce{MinCapacity: 1, MaxCapacity: 9}, Capacity: &v1alpha1.Capacity{Desired: 2, Arriving: 1},
		Removals: []v1alpha1.Removal{{Node: "n", Phase: v1alpha1.RemovalSettling}},
	}}
	view := &View{Now: noon, Groups: []v1alpha1.NodeGroup{group}, Nodes: []corev1.Node{newNode("n", closedAt(noon.Add(-time.Hour)))}, readings: map[string]reading.Reading{
		"n": {State: reading.Closed, Reason: reason.CPUBusy, Mode: v1alpha1.ModeSteer, Load: &reading.Load{BusyPercent: 95, WaitingPercent: new(0.0)}},
	}}
	pods := []corev1.Pod{newPod("held", "1", steered), newPod("busy", "100m", on("n"))}
	s := statusOf(view, pods)
	s.UnderRequested = underRequested(pods, usage{{"shop", "busy"}: {"app": 3800}})
	var got strings.Builder
	if err := WriteJSON(&got, s); err != nil {
		t.Fatal(err)
	}
	want := `{"scalerAlive":false,` +
		`"groups":[{"name":"web","target":"Web","dryRun":false,"capacity":{"min":1,"desired":2,"max":9,"arriving":1},"zones":{"a":1},` +
		`"problems":[{"topic":"group","reason":"FromTheFuture","message":"why"}]}],` +
		`"nodes":[{"name":"n","group":"web","zone":"a","state":"Closed","reason":"CPUBusy","mode":"Steer","busyPercent":95,"waitingPercent":0,` +
		`"requestedMillis":100,"allocatableMillis":4000,"removal":"Settling"}],` +
		`"heldPods":[{"namespace":"shop","name":"held","since":"2026-01-01T11:59:00Z","until":"2026-01-01T12:04:00Z"}],"pendingPods":1,` +
		`"underRequested":[{"namespace":"shop","kind":"Pod","name":"busy","container":"app","pods":1,"requestedMillis":100,"usedMillis":3800,"suggestedMillis":3800}]}` + "\n"
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExplainPodGivesTheLatestVerdictByGroup(t *testing.T) {
	pod := newPod("p", "1", func(p *corev1.Pod) { p.Annotations = map[string]string{v1alpha1.KeySteer: "false"} })
	c := podCase{View: &View{Now: noon, ScalerAlive: true}, pod: &pod, events: []corev1.Event{
		{Reason: "MarkerUnreadable", Message: "typo", LastTimestamp: metav1.NewTime(noon)},
		{Reason: "NoGroupGrows", Message: "no group grows for this pod: a, b: full (AtMaximum); c: AWS refused (Code: \"x; y\") (AWSRefused); d: cut sh..."},
		{Reason: "GroupGrows", Message: "long ago"},
	}}
	var got []string
	findings := c.explain().Findings
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s: %s", f.Reason, f.Message))
	}
	want := []string{
		"OptedOut: it has no steering rule", "AtMaximum: a, b: full",
		`AWSRefused: c: AWS refused (Code: "x; y")`, "NoGroupGrows: d: cut sh...", "MarkerUnreadable: 0s ago: typo",
	}
	if diff := cmp.Diff(want, got); diff != "" || slices.ContainsFunc(findings, func(f Finding) bool { return f.Advice == "" }) {
		t.Errorf("advice is missing, or (-want +got):\n%s", diff)
	}
}
