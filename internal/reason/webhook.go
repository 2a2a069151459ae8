package reason

// Why the webhook did not steer a pod that has no exemption.
const (
	// NoNodeClosed: the pod is a service that is not expected to use more than it requests, and no node that it
	// might run on was closed or nearly so.
	NoNodeClosed Reason = "NoNodeClosed"
	// NoSteeredNode: the pod cannot run on any node or group in mode Steer, so it is left to the scheduler.
	NoSteeredNode Reason = "NoSteeredNode"
	// HoldingOff: no scaler has renewed the Lease spillway-holding, so no pod is held. The scaler is down, stuck
	// or a dry run, or Spillway is being deleted.
	HoldingOff Reason = "HoldingOff"
	// ReleaseRefused: the scaler could not remove a gate in the pod's namespace, so for a while no pod is held there.
	// Let both daemons patch pods: check their RBAC, and any admission policy on updates of pods.
	ReleaseRefused Reason = "ReleaseRefused"
	// NotPodCreation: the webhook was called for something other than a new pod,
	// and changed nothing. Restore its registration: kubectl apply -k manifests.
	NotPodCreation Reason = "NotPodCreation"
	// WebhookNotSynced: the webhook had not yet read the cluster's nodes, priority
	// classes or the pod's namespace, and admitted the pod unchanged. If this
	// lasts, look in its log for a denied or failing watch.
	WebhookNotSynced Reason = "WebhookNotSynced"
	// WebhookTimeUnknown: the webhook did not know the API server's time, and
	// admitted the pod unchanged. Check that it reaches the API server, and that
	// no proxy in between drops the Date header.
	WebhookTimeUnknown Reason = "WebhookTimeUnknown"
	// UnreadableRequest: the webhook could not read a request, and admitted it
	// unchanged. Its log has the cause.
	UnreadableRequest Reason = "UnreadableRequest"
	// PodTooLarge: with the gate the pod's request would exceed 1 MiB, close to what
	// etcd refuses, or its annotations 256 KiB, so it was not gated.
	PodTooLarge Reason = "PodTooLarge"
	// WebhookPanicked: a bug stopped the webhook's work on a pod, which it
	// admitted unchanged. Report the stack trace in its log.
	WebhookPanicked Reason = "WebhookPanicked"
)
