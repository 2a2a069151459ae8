// Package closedloop plays workloads against an autoscaler on the real control
// plane and simulated CPUs. It takes a [Scenario] and an [Arm], and returns what
// the pods got and what the nodes cost. It also checks the simulator against such
// runs. Durations are in the scenario's time, which a run may play faster.
//
// A faster run divides the scenario's times, AWS's, the metrics' and every duration that is a setting. The product's
// constants stay, and so last that many times longer in the scenario: the agent's sampling, the intervals of readings and
// of reads of AWS, the pause before a plan, and the waits for more nodes to join. The 15 minutes of pressureLimitPercent
// would never end, so at minute 16 the run forgets the purchases so far.
package closedloop
