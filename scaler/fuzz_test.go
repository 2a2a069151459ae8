package scaler

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

var flagName = regexp.MustCompile(`^[a-z][a-z-]*$`)

// FuzzFlags holds whatever the scaler accepts to what the planner takes for granted.
func FuzzFlags(f *testing.F) {
	for _, seed := range [][2]string{
		{"nodes", "1:10:web"}, {"nodes", "0:4:sfr-0a1b2c3d-0000-1111-2222-0123456789ab"}, {"nodes", "0:1:\x1b[2J"},
		{"node-group-auto-discovery", "asg:tag=a=b,c"}, {"expander", "priority,random"}, {"scan-interval", "10s"},
		{"scale-down-utilization-threshold", "NaN"}, {"max-graceful-termination-sec", "600"}, {"scale-down-unneeded-time", "-1s"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		if !flagName.MatchString(name) { // pflag prints an argument that is no flag as it is.
			return
		}
		o, err := parse("--" + name + "=" + value)
		if err != nil {
			if strings.Contains(err.Error(), "\x1b") {
				t.Errorf("the message is %q", err)
			}
			return
		}
		for target, bounds := range o.settings.Named {
			if target.ID == "" || bounds.Min < 0 || bounds.Min > bounds.Max {
				t.Errorf("%q is bounded by %+v", target.ID, bounds)
			}
		}
		for _, tags := range o.discovery {
			if len(tags) == 0 || tags[0].Key == "" {
				t.Errorf("%q would discover every group", value)
			}
		}
		down := o.settings.ScaleDown
		if !(0 <= down.Utilization && down.Utilization <= 1) || min(down.MaxGrace, o.scanInterval) < time.Second ||
			min(down.UnneededTime, down.UnreadyTime, down.DelayAfterAdd) < 0 || len(o.settings.Expanders) == 0 {
			t.Errorf("it accepts %+v", o.settings)
		}
	})
}
