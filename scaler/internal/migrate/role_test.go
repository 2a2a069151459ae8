package migrate

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestExtraActionsFollowTheShippedPolicy(t *testing.T) {
	// These are in the policy that Cluster Autoscaler recommends too.
	shared := strings.Fields(`DescribeAutoScalingGroups DescribeLaunchConfigurations DescribeScalingActivities SetDesiredCapacity
		TerminateInstanceInAutoScalingGroup DescribeInstanceTypes DescribeLaunchTemplateVersions GetInstanceTypesFromInstanceRequirements DescribeNodegroup`)
	text, err := os.ReadFile("../../../manifests/aws/iam-policy.json")
	if err != nil {
		t.Fatal(err)
	}
	var policy struct {
		Statement []struct {
			Sid    string
			Action []string
		}
	}
	if err := json.Unmarshal(text, &policy); err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, statement := range policy.Statement {
		for _, action := range statement.Action {
			_, operation, _ := strings.Cut(action, ":")
			optional := statement.Sid == "Fleets" || statement.Sid == "InterruptionQueue" || strings.Contains(operation, "Fleet")
			if !optional && !slices.Contains(shared, operation) {
				want = append(want, action)
			}
		}
	}
	slices.Sort(want)
	if diff := cmp.Diff(want, extraActions); diff != "" {
		t.Errorf("the policy (-) and extraActions (+) differ:\n%s", diff)
	}
}
