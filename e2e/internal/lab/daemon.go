package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Spec says how to run spillway.
type Spec struct {
	// Command is the subcommand. The three daemons run under their service
	// accounts from the manifests; anything else runs as administrator.
	Command string
	// Node is the agent's --node-name. It must exist: the token is bound to it.
	Node string
	// Args come after the lab's own flags, and so override them.
	Args []string
	// Env holds NAME=value settings on top of the lab's. "NAME=" blanks one.
	Env []string
	// Admin runs a daemon as administrator.
	Admin bool
	// NoWait returns without waiting for /readyz.
	NoWait bool
}

func (s Spec) isDaemon() bool {
	return slices.Contains([]string{"agent", "webhook", "scaler"}, s.Command)
}

// Daemon is a running spillway agent, webhook or scaler.
type Daemon struct {
	*Process // the latest, if it was restarted

	MetricsAddress string
	ListenAddress  string // of a webhook

	cluster *Cluster
	spec    Spec
}

// StartDaemon starts a daemon and waits until it is ready.
func (c *Cluster) StartDaemon(ctx context.Context, spec Spec) (*Daemon, error) {
	d, err := c.newDaemon(spec)
	if err != nil {
		return nil, err
	}
	return d, d.Restart(ctx)
}

func (c *Cluster) newDaemon(spec Spec) (*Daemon, error) {
	metrics, err1 := c.FreeAddress()
	listen, err2 := c.FreeAddress()
	return &Daemon{MetricsAddress: metrics, ListenAddress: listen, cluster: c, spec: spec}, errors.Join(err1, err2)
}

// Restart stops the daemon if it runs, and starts it on the same addresses.
func (d *Daemon) Restart(ctx context.Context) error {
	if d.Process != nil {
		d.Stop()
	}
	args, env, err := d.invocation(ctx)
	if err != nil {
		return err
	}
	name := strings.TrimSuffix("spillway-"+d.spec.Command+"-"+d.spec.Node, "-")
	process, err := d.cluster.StartProcess(name, env, d.cluster.Tools.Spillway, args...)
	if err != nil {
		return err
	}
	d.Process = process
	if d.spec.NoWait {
		return nil
	}
	return d.WaitFor(ctx, func() error { return d.Ready(ctx) })
}

func (d *Daemon) invocation(ctx context.Context) (args, env []string, err error) {
	spec := d.spec
	args = strings.Fields(spec.Command)
	kubeconfig := d.cluster.Kubeconfig
	if spec.isDaemon() {
		args = append(args, "--metrics-address="+d.MetricsAddress)
		if !spec.Admin {
			kubeconfig, err = d.cluster.ServiceAccountKubeconfig(ctx, "spillway-"+spec.Command, spec.Node)
		}
	}
	if spec.Node != "" {
		args = append(args, "--node-name="+spec.Node)
	}
	if spec.Command == "webhook" {
		args = append(args, "--listen="+d.ListenAddress, "--url=https://"+d.ListenAddress)
	}
	return append(args, spec.Args...), append([]string{"KUBECONFIG=" + kubeconfig, spec.access()}, spec.Env...), err
}

// ServiceAccountKubeconfig writes a kubeconfig for one of the manifests' service
// accounts. Given a node, the token names it, as that of a pod on the node does.
func (c *Cluster) ServiceAccountKubeconfig(ctx context.Context, account, node string) (string, error) {
	const week = 7 * 24 * 60 * 60 // The demo may stay up.
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(week))}}
	if node != "" {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: node}
	}
	request, err := c.Clientset.CoreV1().ServiceAccounts(SystemNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("get a token for %s: %w", account, err)
	}
	path := c.path(account + "-" + rand.Text() + ".kubeconfig")
	return path, c.writeKubeconfig(path, request.Status.Token)
}

// Get returns the body of a path on the metrics address, or an error unless the status is 200.
func (d *Daemon) Get(ctx context.Context, path string) (string, error) {
	return get(ctx, http.DefaultClient, "http://"+d.MetricsAddress+path)
}

// Ready asks /readyz once.
func (d *Daemon) Ready(ctx context.Context) error {
	_, err := d.Get(ctx, "/readyz")
	return err
}

// Metric scrapes the daemon and sums the series of a name that have all the
// labels, each written as `reason="Pinned"`. It is an error if there is none.
func (d *Daemon) Metric(ctx context.Context, name string, labels ...string) (float64, error) {
	text, err := d.Get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	sum, found := 0.0, false
	for line := range strings.Lines(text) {
		lacks := func(label string) bool {
			return !strings.Contains(line, "{"+label) && !strings.Contains(line, ","+label)
		}
		named := strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{")
		if !named || slices.ContainsFunc(labels, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			return 0, err
		}
		sum, found = sum+value, true
	}
	return sum, Want(found, "%s has no series %s%v", d.Name, name, labels)
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs spillway until it exits by itself. A bad exit code is not an error.
func (c *Cluster) Run(ctx context.Context, spec Spec) (Result, error) {
	d, err := c.newDaemon(spec)
	if err != nil {
		return Result{}, err
	}
	args, env, err := d.invocation(ctx)
	if err != nil {
		return Result{}, err
	}
	if env, err = c.environment(env); err != nil {
		return Result{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx, env, c.Tools.Spillway, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err = cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		return Result{}, fmt.Errorf("spillway %q did not run to its end: %w\n%s", args, err, tail(stderr.String(), 30))
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}, nil
}
