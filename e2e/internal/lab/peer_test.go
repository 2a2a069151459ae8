package lab

import (
	"net"
	"testing"
)

// No process starts here: only the surroundings are judged.
func TestPeerNeedsLoopbackAlone(t *testing.T) {
	const simulator = "http://127.0.0.1:4000"
	loopback := net.Interface{Name: "lo", Flags: net.FlagUp | net.FlagLoopback}
	for name, c := range map[string]struct {
		interfaces []net.Interface
		url        string
		allowed    bool
	}{
		"loopback alone":        {[]net.Interface{loopback}, simulator, true},
		"a tunnel that is down": {[]net.Interface{loopback, {Name: "sit0"}}, simulator, true},
		"a network card":        {[]net.Interface{loopback, {Name: "eth0", Flags: net.FlagUp}}, simulator, false},
		"no endpoint":           {[]net.Interface{loopback}, "", false},
		"an endpoint elsewhere": {[]net.Interface{loopback}, "https://ec2.aws.invalid", false},
	} {
		if err := checkConfined(c.interfaces, c.url); (err == nil) != c.allowed {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
