package reason

// Why the webhook did not steer a pod that has no exemption.
const (
	// NoNodeClosed: no node was closed when the pod was created, so it needed no rule.
	NoNodeClosed Reason = "NoNodeClosed"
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
	// PodTooLarge: with the rule the pod's request would exceed 1 MiB, close to what
	// etcd refuses, so it was admitted unchanged.
	PodTooLarge Reason = "PodTooLarge"
	// TooManyRules: the pod has more than 128 required node selector terms or spread
	// constraints, so it was admitted unchanged. Merge terms with the operator In.
	TooManyRules Reason = "TooManyRules"
	// UnknownAffinityField: the pod's required node affinity has a field that is
	// newer than this Spillway, so it was admitted unchanged. Upgrade Spillway.
	UnknownAffinityField Reason = "UnknownAffinityField"
	// WebhookPanicked: a bug stopped the webhook's work on a pod, which it
	// admitted unchanged. Report the stack trace in its log.
	WebhookPanicked Reason = "WebhookPanicked"
)
