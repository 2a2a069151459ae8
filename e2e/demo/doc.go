// Command demo shows Spillway's main job on this machine. It starts a lab, plays package story in it, and
// draws each step in the terminal, or prints a transcript to a pipe. Run it with `make demo`.
//
// This machine becomes the only node of a simulated Auto Scaling group. The demo loads its CPUs, at the lowest priority,
// and adds two replicas; the rest is Spillway's and Kubernetes' doing.
package main
