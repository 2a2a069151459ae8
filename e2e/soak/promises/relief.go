package promises

import (
	"strings"
	"time"

	"spillway.sh/spillway/api/v1alpha1"
)

// move is one decision to take pods off a node. Its time is that of the decision, since an eviction may land late.
type move struct {
	node string
	at   time.Time
}

// reliefs outlasts the statuses that it comes from.
type reliefs struct {
	chosen map[string]move // by pod: the latest on record
	made   map[string]move // by node, and by controller: the latest that evicted a pod
}

func (c *Checker) noteReliefs(group *v1alpha1.NodeGroup) {
	for _, relief := range group.Status.Reliefs {
		for _, moved := range relief.Pods {
			_, name, _ := strings.Cut(moved.Name, "/")
			c.chosen[name] = move{relief.Node, relief.Time.Time}
		}
	}
}

// checkRelief judges an eviction from a node that is not being drained.
func (c *Checker) checkRelief(p *pod, n *node) {
	c.occasions["evictions by relief"]++
	age := c.rules.Groups[c.instances[n.instance()].Group].ReliefAge
	this, recorded := c.chosen[p.Name]
	switch {
	case age == 0:
		c.violate(ClosingIsHarmless, "pod %s was evicted from node %s, which has no relief and is not being drained", p.Name, n.Name)
	case c.now.Sub(p.CreationTimestamp.Time) < age:
		c.violate(GrowthIsBounded, "relief evicted pod %s before minPodAge", p.Name)
	case !recorded:
		c.violate(AnyProcessMayDie, "relief evicted pod %s, and no NodeGroup says so", p.Name)
	default:
		c.checkCooldown("node "+n.Name, this)
		c.checkCooldown(p.owner().Kind+" "+p.owner().Name, this)
	}
}

func (c *Checker) checkCooldown(of string, this move) {
	last, moved := c.made[of]
	if c.made[of] = this; !moved || last.node == this.node && last.at.Equal(this.at) {
		return
	}
	c.occasions["cooldowns judged"]++
	if gap := this.at.Sub(last.at).Abs(); gap < c.rules.ReliefCooldown {
		c.violate(GrowthIsBounded, "relief moved pods of %s twice in %s", of, gap)
	}
}
