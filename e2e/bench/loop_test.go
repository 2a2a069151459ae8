package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestLoopFlagsChooseRuns(t *testing.T) {
	for _, c := range []struct {
		scenarios, arms []string
		speed           int
		ca, want        string
	}{
		{[]string{"a", "c"}, nil, 8, "", "a/spillway a/observe c/spillway c/observe "},
		{[]string{"b"}, nil, 8, "/ca", "b/spillway b/observe b/ca "},
		{[]string{"d"}, []string{"beside"}, 1, "/ca", "d/beside "},
		{[]string{"a"}, []string{"beside"}, 8, "", "give --ca"},
		{[]string{"a"}, []string{"best"}, 8, "", `the arm "best"`},
		{[]string{"e"}, nil, 8, "", `no scenario "e"`},
		{[]string{"a"}, nil, 0, "", "--speed from 1 to 20"},
	} {
		flags := loopFlags{scenarios: c.scenarios, arms: c.arms, speed: c.speed, parallel: 1}
		runs, err := flags.runs(c.ca)
		var got strings.Builder
		for _, run := range runs {
			fmt.Fprintf(&got, "%s/%s ", run.Scenario.Name, run.Arm)
		}
		if err == nil && got.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %q and error %v, want %q", flags, &got, err, c.want)
		}
	}
}
