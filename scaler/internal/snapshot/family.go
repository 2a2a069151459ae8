package snapshot

import (
	"hash/maphash"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Family is a digest that siblings share: the pods of one Deployment or
// StatefulSet, and others that look alike, since a build often has a controller
// of its own or none. It means nothing to another process.
type Family uint64

var familySeed = maphash.MakeSeed()

func familyOf(pod *corev1.Pod, summary *Pod) Family {
	var digest maphash.Hash
	digest.SetSeed(familySeed)
	if owner := summary.Owner; owner.Kind.Serves() {
		if revision := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; revision != "" {
			owner.Name = strings.TrimSuffix(owner.Name, revision)
		}
		maphash.WriteComparable(&digest, owner)
		return Family(digest.Sum64())
	}
	maphash.WriteComparable(&digest, pod.Namespace)
	maphash.WriteComparable(&digest, summary.Fit.Requests().MilliCPU)
	for i := range pod.Spec.Containers {
		maphash.WriteComparable(&digest, repository(pod.Spec.Containers[i].Image))
	}
	return Family(digest.Sum64())
}

// repository drops an image's digest and tag, but not its registry's port.
func repository(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if colon := strings.LastIndexByte(image, ':'); colon > strings.LastIndexByte(image, '/') {
		return image[:colon]
	}
	return image
}
