package reason

// Reasons that `spillway import` gives.
const (
	// FlagRefused: the scaler would refuse the flag, so the values leave it out or change it.
	FlagRefused Reason = "FlagRefused"
	// FlagNotNeeded: the flag asks for nothing that Spillway lacks, or is about Cluster Autoscaler's own pod, so the values leave it out.
	FlagNotNeeded Reason = "FlagNotNeeded"
	// VariableNotCopied: the values lack a variable that may decide how AWS is reached. If the scaler needs it, set aws.region
	// or add it to scaler.env, from a Secret in Spillway's namespace if it holds a password.
	VariableNotCopied Reason = "VariableNotCopied"
	// BehaviorDiffers: with the same settings, Spillway acts otherwise than Cluster Autoscaler.
	BehaviorDiffers Reason = "BehaviorDiffers"
	// DiscoveryReplaced: the values name each discovered group, since a group that the scaler discovers is no dry run.
	DiscoveryReplaced Reason = "DiscoveryReplaced"
	// PeerInvisible: Spillway knows which groups Cluster Autoscaler manages only from its status ConfigMap. Without
	// that, nothing stops both from resizing a group. Take a group from Cluster Autoscaler before you end its dry run.
	PeerInvisible Reason = "PeerInvisible"
	// RoleNeeded: give the service account spillway-scaler an IAM role of its own, with the policy in manifests/aws/iam-policy.json.
	RoleNeeded Reason = "RoleNeeded"
	// ClusterTagMissing: the shipped IAM policy allows writes only to a group that has the tag
	// k8s.io/cluster-autoscaler/CLUSTER. Add it, with any value.
	ClusterTagMissing Reason = "ClusterTagMissing"
	// AlreadyInstalled: the cluster has NodeGroups. An upgrade with these values alone would pause or delete those that
	// the chart made, so merge them with the values that you have.
	AlreadyInstalled Reason = "AlreadyInstalled"
)
