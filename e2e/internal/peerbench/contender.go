package peerbench

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"spillway.sh/spillway/api/v1alpha1"
	"spillway.sh/spillway/e2e/internal/lab"
)

// Contender is an autoscaler and how it is run. Both kinds find the groups by a tag.
type Contender struct {
	Name string
	// Peer is the path of Cluster Autoscaler. Without one, it is Spillway's scaler.
	Peer string
	Args []string
	// Agents keeps a Lease renewing for each node.
	Agents bool
}

// running is a contender that has been started.
type running struct {
	*lab.Process

	// planned passes once it has made a plan that knows all groups and nodes.
	planned func() error
	// movedIn passes once it has done what it does only on a cluster that is new to it.
	movedIn func() error
}

func (s *Stage) start(ctx context.Context, c Contender) (running, error) {
	args := append([]string{"--node-group-auto-discovery=asg:tag=" + discoveryTag}, c.Args...)
	if c.Peer != "" {
		peer, err := s.StartPeer(lab.PeerSpec{Binary: c.Peer, AWSURL: s.server.URL, Args: args})
		if err != nil {
			return running{}, err
		}
		return running{peer.Process, func() error { return peer.Looped(ctx) }, func() error { return nil }}, nil
	}
	scaler, err := s.StartDaemon(ctx, lab.Spec{Command: "scaler", Args: args, NoWait: true})
	if err != nil {
		return running{}, err
	}
	planned := func() error {
		if err := scaler.Ready(ctx); err != nil { // It costs the scaler less than a scrape.
			return err
		}
		nodes, err := scaler.Metric(ctx, "spillway_scaler_group_nodes", `kind="all"`)
		return errors.Join(err, lab.Want(int(nodes) == len(s.nodes), "its groups have %v nodes", nodes))
	}
	return running{scaler.Process, planned, func() error { return s.labelled(ctx) }}, nil
}

func (s *Stage) labelled(ctx context.Context) error {
	nodes, err := s.Clientset.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "!" + v1alpha1.LabelGroup, Limit: 1})
	if err != nil {
		return err
	}
	return lab.Want(len(nodes.Items) == 0, "some nodes have no group label")
}
