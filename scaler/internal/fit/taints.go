package fit

import (
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	helpers "k8s.io/component-helpers/scheduling/corev1"

	"spillway.sh/spillway/internal/reason"
)

// hardTaint is a taint that keeps new pods off a node.
type hardTaint struct {
	corev1.Taint
	text string
}

func hardTaints(taints []corev1.Taint) []hardTaint {
	var hard []hardTaint
	for _, t := range taints {
		if t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectNoExecute {
			hard = append(hard, hardTaint{t, t.ToString()})
		}
	}
	return hard
}

// tolerations are those of a pod. Most pods of a cluster share one value.
type tolerations struct {
	id   digest
	list []corev1.Toleration
}

var (
	tolerationsPool pool[tolerations]
	cordonTaint     = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
)

func internTolerations(list []corev1.Toleration) *tolerations {
	c := make(content, 0, 256)
	for _, t := range list {
		c.text(t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	id := c.digest()
	return tolerationsPool.get(id, func() *tolerations {
		kept := &tolerations{id: id}
		for _, t := range list {
			t.TolerationSeconds = nil
			kept.list = append(kept.list, t)
		}
		return kept
	})
}

func (t *tolerations) tolerate(taint *corev1.Taint) bool {
	// The API server admits Lt and Gt only where the cluster has them turned on.
	const comparisons = true
	return helpers.TolerationsTolerateTaint(logr.Discard(), t.list, taint, comparisons)
}

func (t *tolerations) checkTaints(n *Node) Misfit {
	for i := range n.hardTaints {
		if taint := &n.hardTaints[i]; !t.tolerate(&taint.Taint) {
			return Misfit{Reason: reason.TaintNotTolerated, subject: taint.text}
		}
	}
	return Misfit{}
}
