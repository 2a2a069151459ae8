package soak

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"spillway.sh/spillway/e2e/internal/lab"
)

func (s *soak) scale(name string, replicas int32) {
	s.journal.note("load: %s has %d replicas", name, replicas)
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	s.fail(s.lab.Client.Patch(s.ctx, deployment, patch))
}

func (s *soak) changeLoad(random *rand.Rand) {
	a, _ := pick(random, apps)
	// The ends of the range are what makes groups grow and shrink.
	replicas, _ := pick(random, []int32{0, a.most, random.Int32N(a.most + 1)})
	s.scale(a.name, replicas)
}

// surge overloads two nodes of one controller at once, so that relief has a cooldown to keep. Random changes seldom do.
func (s *soak) surge(*rand.Rand) bool {
	s.setUse(surgePool, 1.4)
	sleep(s.ctx, 4*reliefCooldown)
	s.setUse(surgePool, 0)
	return true
}

// crowd adds pods that each overload a node, more than the pool can have nodes. It keeps them for longer than the checker's grace.
func (s *soak) crowd(*rand.Rand) bool {
	for replicas := range int32(5) {
		s.scale("crowd", replicas+1)
		sleep(s.ctx, maxPodWait)
	}
	sleep(s.ctx, 3*maxPodWait)
	s.scale("crowd", 0)
	return true
}

// setUse changes the pods that an app has now. Their replacements use what they always did.
func (s *soak) setUse(name string, cores float64) {
	var pods corev1.PodList
	s.fail(s.lab.Client.List(s.ctx, &pods, client.MatchingLabels{"app": name}))
	for _, pod := range pods.Items {
		changed := pod.DeepCopy()
		lab.Uses(cores)(changed)
		s.fail(client.IgnoreNotFound(s.lab.Client.Patch(s.ctx, changed, client.MergeFrom(&pod))))
	}
}
