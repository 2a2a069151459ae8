package release

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/internal/lenient"
	"spillway.sh/spillway/internal/podclass"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/internal/steer"
	"spillway.sh/spillway/scaler/internal/fit"
	"spillway.sh/spillway/scaler/internal/inventory"
	"spillway.sh/spillway/scaler/internal/snapshot"
	"spillway.sh/spillway/scaler/internal/step"
)

const (
	// releaseMargin is how long before the end of its wait a pod goes. The webhook steps in 2 s later.
	releaseMargin = 3 * time.Second
	// extensionMargin is how long before that end the webhook is told that a pod stays held.
	extensionMargin = 10 * time.Second
	// joiningTime is how long such a pod waits for more nodes once one would take it.
	joiningTime = 15*time.Second - releaseMargin
	// reviewInterval is how often held pods are judged again, since a node gains room as its pods prove light.
	reviewInterval = 3 * time.Second

	nodeWouldTake step.Condition = "a node would take a pod that awaits one"
	waitStarted   step.Condition = "only our gate is left on a pod"
)

// Finish releases the pods for which no node can come, and tells the others why they wait.
func (q *Queue) Finish(verdicts []step.Verdict) {
	if q.facts.Settings.DryRun {
		return
	}
	byPod := make(map[types.UID]step.Verdict, len(verdicts))
	for _, v := range verdicts {
		byPod[v.About.UID] = v
	}
	if len(q.held) > 0 {
		sortByShare(q.nodes.options())
	}
	q.held = q.byPriority(q.held, func(pod *snapshot.Pod) { q.holdOrRelease(pod, byPod[pod.UID]) })
	if len(q.held) > 0 {
		q.out.WantUsage(step.UsageUrgent)
		q.out.WakeAt(q.facts.Now.Add(reviewInterval))
	}
	endBlockedWaits(q.facts, q.outages, byPod, q.out)
}

func (q *Queue) holdOrRelease(pod *snapshot.Pod, verdict step.Verdict) {
	if verdict.Outlook == step.NoNodeCanCome {
		q.releaseEarly(pod, reason.NoNodeCanCome, "no group can add a node for the pod")
		return
	}
	until := q.until(pod)
	// A pod has no verdict while a purchase waits for a read of AWS, or while a node that exists will soon have room for it.
	nodeMayCome := verdict.Outlook == step.NodeComing || verdict.Reason == ""
	awaitsNode := nodeMayCome && !q.wouldBeTaken[pod] && !q.fitsStartingNode(pod)
	if !awaitsNode && q.isOverdue(pod) {
		q.releaseEarly(pod, reason.MaxWaitReached, "the pod's longest wait is over")
		return
	}
	switch extension := until.Add(-extensionMargin); {
	case awaitsNode && !pod.Hold.AwaitsNode && q.facts.Passed(extension):
		q.out.Annotations = append(q.out.Annotations, step.Annotation{Pod: pod, Key: v1alpha1.AnnotationAwaitsNode, Value: "true"})
	case pod.Hold.Until.IsZero():
		q.out.Annotations = append(q.out.Annotations, step.Annotation{Pod: pod, Key: v1alpha1.AnnotationHeldUntil, Value: steer.FormatUntil(until)})
	default:
		q.out.WakeAt(extension)
	}
	q.out.WakeAt(until.Add(-releaseMargin))
	q.out.Tell(step.PodRef(pod), reason.Held, q.describeHold(pod, verdict, awaitsNode))
}

func (q *Queue) describeHold(pod *snapshot.Pod, verdict step.Verdict, awaitsNode bool) string {
	coming, latest := "no node is coming yet", "it goes by "+step.TimeOfDay(q.until(pod))+" at the latest"
	if verdict.Coming != "" {
		coming = "a node of group " + verdict.Coming + " is coming"
	}
	if awaitsNode || pod.Hold.AwaitsNode {
		latest += ", or 15 s after a node would take it"
	}
	return fmt.Sprintf("no node has real room for the pod, which is expected to use %s; %s; %s", q.estimates.Of(pod), coming, latest)
}

// fitsStartingNode reports whether the scheduler might use a node that the model still counts as arriving.
func (q *Queue) fitsStartingNode(pod *snapshot.Pod) bool {
	return slices.ContainsFunc(q.nodes.starting(), func(n *inventory.Node) bool { return fit.RunsOn(pod.Fit, n.Fit) })
}

// until is when a held pod's longest wait ends. The webhook has written that, unless the pod had another gate too.
func (q *Queue) until(pod *snapshot.Pod) time.Time {
	if !pod.Hold.Until.IsZero() {
		return pod.Hold.Until
	}
	return q.out.Note(waitStarted, string(pod.UID)).Add(maxWait(pod, q.reach.policyWait(pod), q.facts))
}

// isOverdue is for a pod that a node would take, or for which none is coming.
func (q *Queue) isOverdue(pod *snapshot.Pod) bool {
	othersHadTime := q.out.Track(nodeWouldTake, string(pod.UID), pod.Hold.AwaitsNode, joiningTime)
	return q.facts.Passed(q.until(pod).Add(-releaseMargin)) && (othersHadTime || !pod.Hold.AwaitsNode)
}

func maxWait(pod *snapshot.Pod, policy time.Duration, facts *inventory.Facts) time.Duration {
	return steer.WaitSources{
		Pod: pod.MaxWait, Namespace: lenient.Value(facts.Cluster.Environment.Namespaces[pod.Namespace], v1alpha1.KeyMaxWait),
		Policy: policy, HasController: pod.Owner.Kind != podclass.NoOwner,
	}.MaxWait()
}
