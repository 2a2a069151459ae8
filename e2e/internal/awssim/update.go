package awssim

import (
	"fmt"
	"time"
)

// UpdateDesired sets an ASG's desired capacity as Terraform and the console do,
// by UpdateAutoScalingGroup, which shows in the cause of an activity.
func (s *Sim) UpdateDesired(name string, desired int) {
	s.write(func(a *Account) {
		g := a.mustGroup(name)
		g.Activities = append(g.Activities, Activity{
			ID: a.newUUID(), Group: name, Status: Successful, Start: a.Now, End: a.Now, Description: "Updating the group",
			Cause: fmt.Sprintf("At %s a user request update of AutoScalingGroup constraints to min: %d, max: %d, desired: %d changing the desired capacity from %d to %[4]d.",
				a.Now.UTC().Format(time.RFC3339), g.Min, g.Max, desired, g.Desired),
		})
		mustBeValid(name, a.SetDesiredCapacity(name, desired, false))
	})
}
