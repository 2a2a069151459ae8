// Package promises judges a history of a cluster and its AWS account against the
// nine promises in CONTRIBUTING.md. Of Spillway it knows only the public API.
//
// A slow machine must never look like a broken promise. So the checks rest on the
// order of events, and where a promise is about time, the clock is the leader's
// own renewals of its Lease, or a webhook replica's answers to a probe, which slow
// down when the machine does.
//
// The leader gets ten renewals (20 s or more) to act, or twenty for a heartbeat, and a replica ten answers (10 s or
// more). Those in the minute after an API server outage, when watches back off, do not count. A shorter lapse is not seen.
//
// The checker reads every revision from etcd, and each AWS write waits until it has caught up, so it knows the cluster
// as the write finds it. Some checks hold throughout, and those in settled.go once the load is steady. Each has a
// made-up history that breaks it. A pod's longest wait is worked out from what the user set, and not from
// spillway.sh/held-until. These cases are excused:
//
//   - A preempted pod had no gate, or lost it at the end of its own wait or when the scaler stopped holding pods.
//     Only a working scaler can keep room for a held pod.
//   - A pod past its wait has spillway.sh/awaits-node, and no node has fitted it for 15 s. It would have been pending
//     without Spillway too. A node that fits a held pod of higher priority does not count.
//   - A pod has another controller's gate, or lost that up to 15 s ago. Its wait starts when Spillway's gate is the last.
//
// The flag --relief-limit and the move to another group after a failed launch are left to other tests. That mode Block
// holds no pod too long is shown to fail only on made-up histories.
package promises
