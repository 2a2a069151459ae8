package lab

import (
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PodOption changes a pod or a workload's template. Any such function will do.
type PodOption = func(*corev1.Pod)

// Pod returns a pod in the default namespace, labelled app=name, with one container and no requests.
func Pod(name string, options ...PodOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

// Deployment returns a Deployment of [Pod].
func Deployment(name string, replicas int32, options ...PodOption) *appsv1.Deployment {
	meta, selector, template := workload(Pod(name, options...))
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector, Template: template}}
}

// DaemonSet returns a DaemonSet of [Pod].
func DaemonSet(name string, options ...PodOption) *appsv1.DaemonSet {
	meta, selector, template := workload(Pod(name, options...))
	return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
}

func workload(pod *corev1.Pod) (metav1.ObjectMeta, *metav1.LabelSelector, corev1.PodTemplateSpec) {
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		&metav1.LabelSelector{MatchLabels: maps.Clone(pod.Labels)},
		corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}

// InNamespace sets the namespace.
func InNamespace(namespace string) PodOption {
	return func(pod *corev1.Pod) { pod.Namespace = namespace }
}

// Requests sets the container's requests. An empty string leaves one out.
func Requests(cpu, memory string) PodOption {
	return func(pod *corev1.Pod) {
		requests := corev1.ResourceList{}
		for name, quantity := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
			if quantity != "" {
				requests[name] = resource.MustParse(quantity)
			}
		}
		pod.Spec.Containers[0].Resources.Requests = requests
	}
}

// Labelled adds a label.
func Labelled(key, value string) PodOption {
	return func(pod *corev1.Pod) { metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value) }
}

// Annotated adds an annotation.
func Annotated(key, value string) PodOption {
	return func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value) }
}

// Selecting adds to the node selector.
func Selecting(key, value string) PodOption {
	return func(pod *corev1.Pod) {
		if pod.Spec.NodeSelector == nil {
			pod.Spec.NodeSelector = map[string]string{}
		}
		pod.Spec.NodeSelector[key] = value
	}
}

// Tolerating tolerates every taint with this key.
func Tolerating(key string) PodOption {
	return func(pod *corev1.Pod) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
}

// OnNode binds the pod without the scheduler.
func OnNode(name string) PodOption {
	return func(pod *corev1.Pod) { pod.Spec.NodeName = name }
}

// StartsAfter keeps a scheduled pod from running for so long, to within a second.
func StartsAfter(delay time.Duration) PodOption {
	return Annotated(annotationStartDelay, delay.String())
}

// StopsAfter keeps a deleted pod terminating for so long, or for its grace period if that is shorter.
func StopsAfter(delay time.Duration) PodOption {
	return Annotated(annotationStopDelay, delay.String())
}
