package lab

import (
	"context"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// RestartAPIServer kills the API server, and returns once another is ready in its place.
func (c *Cluster) RestartAPIServer(ctx context.Context, downtime time.Duration) error {
	const name = "kube-apiserver"
	c.mu.Lock()
	old := c.processes[slices.IndexFunc(c.processes, func(p *Process) bool { return p.Name == name && !p.Exited() })]
	c.mu.Unlock()
	old.Kill()
	_ = Sleep(ctx, downtime)
	address, err := url.Parse(c.Config.Host)
	if err != nil {
		return err
	}
	// On a busy machine, under the retries of every client, it may give up on its own start. A kubelet would try again.
	return Poll(ctx, 3*Patience, func() error {
		server, err := c.startComponent(name, old.cmd.Args[1:]...)
		if err != nil {
			return err
		}
		if err = c.waitReady(ctx, server, address.Host); err != nil {
			server.Kill()
		}
		return err
	})
}

// ProcfsOf returns a folder for a node's agent, for a test that runs the agents itself.
// Its counters advance only with [Procfs.Follow].
func (c *Cluster) ProcfsOf(node *NodeCPU) (*Procfs, error) { return c.stillProcfs(node.load()) }

// Follow reports the node's load, or with unreadable, makes every read fail.
func (p *Procfs) Follow(node *NodeCPU, unreadable bool) error {
	load := node.load()
	load.NoStat = unreadable
	p.Set(load)
	return p.write()
}

// Starve gives the process the least share of the CPUs that the kernel has: 15 to another's 1,024.
func (p *Process) Starve() error { return unix.Setpriority(unix.PRIO_PGRP, p.cmd.Process.Pid, 19) }
