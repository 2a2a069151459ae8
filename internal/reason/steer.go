package reason

// Whether a new pod is held off closed nodes, and if not, why.
const (
	// Steered: the pod was given the rule that keeps it off the nodes that were
	// closed when it was created. To exempt it, annotate it spillway.sh/steer: "false".
	Steered Reason = "Steered"
	// MirrorPod: the pod mirrors a static pod, which its kubelet runs anyway.
	MirrorPod Reason = "MirrorPod"
	// NodeNamed: the pod sets nodeName, so the scheduler never sees it.
	NodeNamed Reason = "NodeNamed"
	// DaemonSetPod: the pod belongs to a DaemonSet and must run on its node. In
	// mode Block, give the DaemonSet a toleration of the hard taint.
	DaemonSetPod Reason = "DaemonSetPod"
	// SystemNamespace: the pod is in kube-system or in Spillway's namespace,
	// where pods are never steered, because the cluster needs them to recover.
	SystemNamespace Reason = "SystemNamespace"
	// OptedOut: the pod's annotation or its namespace's label spillway.sh/steer
	// is "false". Remove it to have new pods steered.
	OptedOut Reason = "OptedOut"
	// NotOptedIn: the webhook runs with --steer-by-default=false. Set
	// spillway.sh/steer: "true" as a pod annotation or a namespace label.
	NotOptedIn Reason = "NotOptedIn"
	// PinnedToHost: a selector, node affinity or pod affinity ties the pod to
	// certain hosts, so it would only wait and no new node would help.
	PinnedToHost Reason = "PinnedToHost"
	// MayPreempt: the pod has more than the default priority, so holding it would
	// evict running pods from open nodes. Set preemptionPolicy: Never in its
	// class, or accept that and annotate the pod spillway.sh/steer: "true".
	MayPreempt Reason = "MayPreempt"
	// SchedulingGated: the pod has scheduling gates. Its queue controller edits
	// its placement later, which the rule would break.
	SchedulingGated Reason = "SchedulingGated"
	// SpreadOverHosts: the pod has a DoNotSchedule spread constraint on hostnames,
	// which a closed node would stall. Use ScheduleAnyway to have it steered.
	SpreadOverHosts Reason = "SpreadOverHosts"
	// SpreadWithSelector: the pod has a DoNotSchedule spread constraint and also
	// selects nodes, so the rule would drop closed nodes from the spread's count.
	// Use ScheduleAnyway to have it steered.
	SpreadWithSelector Reason = "SpreadWithSelector"
)
