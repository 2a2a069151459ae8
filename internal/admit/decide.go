package admit

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	resourcehelper "k8s.io/component-helpers/resource"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/gate"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/marks"
	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/internal/workload"
)

// The keys that users write for the webhook: NamespaceKeys as labels of a namespace, and podKeys as annotations of a pod.
var (
	NamespaceKeys = []string{v1alpha1.KeySteer, v1alpha1.KeyMaxWait}
	podKeys       = []string{v1alpha1.KeySteer, v1alpha1.KeyMaxWait, v1alpha1.AnnotationExpectedCPU}
)

// Situation is all that the decision depends on, besides the pod.
type Situation struct {
	Settings steer.Settings
	// NamespaceAnnotations only cause warnings, since Spillway reads a namespace's labels.
	NamespaceAnnotations map[string]string
	// Marks are those that any node has.
	Marks  marks.Marks
	Permit gate.Permit
	// LargestNode is the CPUs of the largest node, or zero if there is none.
	LargestNode int64
	// Now is the API server's time, or zero if that is not known.
	Now time.Time
}

// Decide returns the pod as it should be stored, and why. It leaves its argument as it is.
func Decide(pod corev1.Pod, s Situation) (corev1.Pod, steer.Decision) {
	want := Ungated(pod)
	d := steer.Decide(&want, s.Settings)
	d.Warnings = slices.Concat(d.Warnings, expectedCPUWarnings(&pod, float64(s.LargestNode)), maxWaitWarnings(&pod, s.Settings),
		misplaced("the pod's label %s is ignored: write it as an annotation", podKeys, pod.Labels, pod.Annotations),
		misplaced("the namespace's annotation %s is ignored: write it as a label", NamespaceKeys, s.NamespaceAnnotations, s.Settings.NamespaceLabels))
	if d.Reason == reason.MirrorPod || d.Reason == reason.NodeNamed { // Only the scheduler reads the taints that we set.
		return want, d
	}
	if d.Reason == reason.OptedOut && s.Marks.Closed() {
		steer.Tolerate(&want.Spec, steer.SoftToleration())
	}
	if s.Marks.Hard && passesBlock(&want, d, s.Settings) {
		steer.Tolerate(&want.Spec, steer.BlockToleration())
	}
	if !d.Steered() {
		return want, d
	}
	reach := s.Permit.ReachOf(&want.Spec)
	if d.Reason = whetherToGate(&want, reach, s); d.Steered() {
		held := gated(want, reach, s)
		if validation.ValidateAnnotationsSize(held.Annotations) == nil {
			return held, d
		}
		d.Reason = reason.PodTooLarge
	}
	return want, d
}

// passesBlock reports whether a pod is exempt from mode Block. A taint holds any scheduler's pods alike.
func passesBlock(pod *corev1.Pod, d steer.Decision, s steer.Settings) bool {
	return !d.Steered() && d.Reason != reason.OtherScheduler || steer.BlockExemption(pod, s) != ""
}

// whetherToGate returns reason.Steered, or why a pod that has no exemption goes straight to the scheduler.
func whetherToGate(pod *corev1.Pod, reach steer.Reach, s Situation) reason.Reason {
	switch {
	case s.Now.IsZero():
		return reason.WebhookTimeUnknown
	case !s.Permit.Gates(s.Now):
		return reason.HoldingOff
	case !s.Permit.Keeps(pod.Namespace, s.Now):
		return reason.ReleaseRefused
	case !reach.Steered:
		return reason.NoSteeredNode
	case reach.Busy || podclass.IsBatch(pod) || usesMoreThanItRequests(pod, &s.Permit.Scope):
		return reason.Steered
	}
	return reason.NoNodeClosed
}

func usesMoreThanItRequests(pod *corev1.Pod, scope *steer.Scope) bool {
	if _, learnt := slices.BinarySearch(scope.Underrequested, workload.KeyOf(pod).Digest()); learnt {
		return true
	}
	expected, _ := steer.ReadExpectedCPU(lenient.Value(pod.Annotations, v1alpha1.AnnotationExpectedCPU))
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return steer.ClearlyExceeds(expected, requests.Cpu().AsApproximateFloat64())
}

func gated(pod corev1.Pod, reach steer.Reach, s Situation) corev1.Pod {
	annotations := map[string]string{v1alpha1.AnnotationHeldUntil: ""}
	if !steer.HasOtherGate(&pod.Spec) {
		wait := steer.WaitSources{
			Pod: lenient.Value(pod.Annotations, v1alpha1.KeyMaxWait), Namespace: lenient.Value(s.Settings.NamespaceLabels, v1alpha1.KeyMaxWait),
			Policy: reach.MaxPodWait, HasController: podclass.OwnerOf(&pod).Kind != podclass.NoOwner,
		}
		annotations[v1alpha1.AnnotationHeldUntil] = steer.FormatUntil(s.Now.Add(wait.MaxWait()))
	}
	maps.Copy(annotations, pod.Annotations)
	pod.Annotations = annotations
	pod.Spec.SchedulingGates = append(slices.Clip(pod.Spec.SchedulingGates), corev1.PodSchedulingGate{Name: v1alpha1.GateHold})
	return pod
}

// Ungated returns the pod without Spillway's gate and its annotations. A copied pod may have them, and so does one
// that a later webhook has changed. If that has set nodeName, the gate would make the pod invalid.
func Ungated(pod corev1.Pod) corev1.Pod {
	pod.Spec.SchedulingGates = slices.DeleteFunc(slices.Clone(pod.Spec.SchedulingGates), steer.IsOurGate)
	pod.Annotations = maps.Clone(pod.Annotations)
	delete(pod.Annotations, v1alpha1.AnnotationHeldUntil)
	delete(pod.Annotations, v1alpha1.AnnotationAwaitsNode)
	return pod
}

func expectedCPUWarnings(pod *corev1.Pod, largestNode float64) []string {
	value, set := lenient.Lookup(pod.Annotations, v1alpha1.AnnotationExpectedCPU)
	if !set {
		return nil
	}
	cores, err := steer.ReadExpectedCPU(value)
	if err != nil {
		return []string{fmt.Sprintf("the pod's annotation %s is ignored: %v", v1alpha1.AnnotationExpectedCPU, err)}
	}
	if largestNode > 0 && steer.IsAbsurd(cores, largestNode) {
		return []string{fmt.Sprintf("check the pod's annotation %s: %s", v1alpha1.AnnotationExpectedCPU, steer.WhyAbsurd(cores, largestNode))}
	}
	return nil
}

func maxWaitWarnings(pod *corev1.Pod, s steer.Settings) (warnings []string) {
	check := func(values map[string]string, where string) {
		if value, set := lenient.Lookup(values, v1alpha1.KeyMaxWait); set {
			if _, err := steer.ReadMaxWait(value); err != nil {
				warnings = append(warnings, fmt.Sprintf("%s %s is ignored: %v", where, v1alpha1.KeyMaxWait, err))
			}
		}
	}
	check(pod.Annotations, "the pod's annotation")
	check(s.NamespaceLabels, "the namespace's label")
	return warnings
}

// misplaced warns of the keys that are only in the wrong map: the same key is an annotation on a pod and a label on a namespace.
func misplaced(format string, keys []string, wrong, right map[string]string) (warnings []string) {
	for _, key := range keys {
		_, isInWrong := lenient.Lookup(wrong, key)
		if _, isInRight := lenient.Lookup(right, key); isInWrong && !isInRight {
			warnings = append(warnings, fmt.Sprintf(format, key))
		}
	}
	return warnings
}
