package nodegroup

import (
	"testing"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/scaler/internal/config"
)

func TestAcceleratorsHaveTheirOwnThreshold(t *testing.T) {
	settings := config.Defaults()
	settings.ScaleDown.Utilization = 0.8
	limits := limitsOf(&Group{Object: &v1alpha1.NodeGroup{}, set: &Set{in: Input{Settings: settings}}})
	if limits.Utilization != 0.8 || limits.GPUUtilization != 0.5 {
		t.Errorf("the thresholds are %v and, for accelerators, %v; want 0.8 and 0.5", limits.Utilization, limits.GPUUtilization)
	}
}
