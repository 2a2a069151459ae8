package admin

import (
	"context"
	"fmt"

	"spillway.sh/spillway/internal/cli"
	"spillway.sh/spillway/internal/plural"
	"spillway.sh/spillway/internal/reason"
	"spillway.sh/spillway/scaler/internal/inspect"
)

// checkExempt never warns, since an exemption is its user's choice.
func (c *checker) checkExempt(ctx context.Context) outcome {
	exempt, err := c.Exempt(ctx)
	if err != nil {
		return newOutcome(unknown, checkExemptions, reason.NotChecked, "%v", err)
	}
	if len(exempt) == 0 {
		return pass(checkExemptions, "of the pods that exist now, only %s are exempt", inspect.AlwaysExempt)
	}
	var names []string
	for _, e := range exempt {
		names = append(names, fmt.Sprintf("%s/%s/%s (%s)", e.Namespace, e.Kind, e.Name, e.Reason))
	}
	return pass(checkExemptions, "no pod is held of %s: %s", plural.Count(len(exempt), "workload"), cli.Some(names))
}
