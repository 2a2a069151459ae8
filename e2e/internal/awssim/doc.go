// Package awssim simulates the parts of an AWS account that a node autoscaler
// uses: Auto Scaling groups, EKS managed node groups, Spot Fleets, EC2 Fleets and their instances.
// Package wire serves it to the real SDK, and package lab makes its instances
// join a cluster as Nodes.
//
//	sim := awssim.New(awssim.Config{})
//	server := wire.Serve(sim) // server.URL goes into AWS_ENDPOINT_URL
//	defer server.Close()
//
//	web := sim.AddGroup(awssim.Group{Name: "web", Desired: 2, Max: 10})
//	spot := sim.AddGroup(awssim.Group{Kind: awssim.SpotFleet, Desired: 4,
//		Overrides: []awssim.Override{{Type: "m5.xlarge", Weight: 2}}})
//
//	// Launches fail until restock is called.
//	restock := sim.FailLaunches(awssim.LaunchFault{Group: spot, Cause: awssim.NoCapacity})
//	// The next termination is applied, the caller is killed, and no reply is sent.
//	sim.Inject(awssim.Fault{Action: "TerminateInstanceInAutoScalingGroup", Times: 1,
//		After: func(awssim.Call) { kill() }, LoseReply: true})
//
//	// Events go to the SQS queue at server.QueueURL, as from EventBridge.
//	sim.WarnOfReclaim(sim.Instances(spot)[0].ID, 2*time.Minute)
//
//	sim.Desired(web)    // desired or target capacity
//	sim.Instances(web)  // those that nobody has terminated
//	sim.Terminated(web) // the rest, each with who chose it
//	sim.Writes(web)     // the mutating calls that named the group
//
// [Account] is the model: state, AWS's operations on it, and the steps that
// AWS takes by itself as time passes. It is deterministic, given a seed and
// the times of the calls. [Sim] guards an Account and adds faults and a log.
// What nobody has confirmed about AWS is a switch in [Unverified].
//
// Methods of Sim panic on a name that does not exist or a group that AWS
// would not create: both are mistakes in the test.
//
// # What AWS does by itself
//
// AZRebalance acts once two zones of an Auto Scaling group have differed by more than one instance for
// Timing.Rebalance. It launches one instance in the emptiest zone, waits until that runs, and terminates a random
// unprotected one in the fullest. While the emptiest zone has no capacity it does nothing.
//
// A mixed group launches and scales in by its split, rounded in favour of On-Demand. If a termination breaks the
// split, it launches the kind that is short, waits until that runs, and terminates an unprotected instance of the other.
//
// Capacity Rebalancing launches a replacement for an instance at risk, unless the group has NoReplacements. An Auto
// Scaling group terminates the instance once the replacement runs. In a fleet it leaves FulfilledCapacity at once,
// replaced or not. There it keeps running under the strategy launch, and under launch-before-terminate until
// TerminationDelay after the replacement runs.
//
// All of a group's hooks hold an instance at once, each with its own event and timeout. It shuts down when the last
// is completed or has timed out, or at the first ABANDON. A hook that times out never abandons the others.
//
// # Not simulated
//
// Instance refreshes, updates of managed node groups and warm pools are only reported. So are a managed node
// group's labels and taints: give them to lab.Nodes too. There are no prices, and no limit on how far Capacity
// Rebalancing may exceed a group's size. Of IAM, [Policy] knows statements that allow, wildcards, and the condition
// that a tag exists.
package awssim
