package lab

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"spillway.sh/spillway/e2e/internal/awssim"
)

// ClusterTag is the tag that the shipped IAM policy asks for. The simulator
// puts it on every group that is not Untagged.
const ClusterTag = "k8s.io/cluster-autoscaler/lab"

// Settings for [Spec.Env] that choose what the simulator allows. The scaler and
// the CLI have FullAccess unless a test says otherwise, and a dry run ReadOnly.
const (
	FullAccess    = "AWS_ACCESS_KEY_ID=scoped"
	NoZonalLaunch = "AWS_ACCESS_KEY_ID=scoped-without-add-on"
	ReadOnly      = "AWS_ACCESS_KEY_ID=read-only"
)

var policyFiles = map[string][]string{
	FullAccess:    {"iam-policy.json", "iam-policy-zonal-launch.json"},
	NoZonalLaunch: {"iam-policy.json"},
	ReadOnly:      {"iam-policy-read-only.json"},
}

// grantPolicies fills in the shipped policies as the manual tells a user to.
func (c *Cluster) grantPolicies(sim *awssim.Sim) error {
	placeholders := strings.NewReplacer("CLUSTER", filepath.Base(ClusterTag), "QUEUE_ARN", awssim.QueueARN)
	for setting, files := range policyFiles {
		var policies []awssim.Policy
		for _, file := range files {
			document, err := os.ReadFile(filepath.Join(c.Tools.Root, "manifests", "aws", file))
			if err != nil {
				return err
			}
			policy, err := awssim.ParsePolicy(placeholders.Replace(string(document)))
			if err != nil {
				return err
			}
			policies = append(policies, policy)
		}
		_, key, _ := strings.Cut(setting, "=")
		sim.Grant(key, policies...)
	}
	return nil
}

func (s Spec) access() string {
	if slices.Contains(s.Args, "--dry-run") {
		return ReadOnly
	}
	return FullAccess
}
