package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"insula.dev/replicas/check"
	"insula.dev/replicas/cluster"
	"insula.dev/replicas/history"
	"insula.dev/replicas/traffic"
)

// way is how a node fails, and how it comes back.
type way struct {
	name      string
	fail, fix func(cluster.Node) error
}

var (
	kill  = way{"kill", cluster.Node.Kill, cluster.Node.Start}
	pause = way{"pause", cluster.Node.Pause, cluster.Node.Resume}
	drain = way{"drain", func(it cluster.Node) error { return it.(*cluster.Replica).Drain() }, cluster.Node.Start}
)

type victims int

const (
	controlling victims = 1 << iota
	oneReplica
	allReplicas
	etcdLeader
	oneMember
	allMembers
)

type fault struct {
	way
	victims
}

// Every round begins with these, so that even a short one hurts both sides in both ways.
var opening = []fault{{kill, controlling}, {pause, etcdLeader}, {pause, oneReplica}, {kill, etcdLeader}}

var others = []fault{
	{pause, controlling}, {drain, controlling}, {kill, oneReplica}, {drain, oneReplica}, {kill, allReplicas},
	{kill, oneMember}, {pause, oneMember}, {kill, allMembers}, {pause, allMembers},
	{kill, oneReplica | etcdLeader}, {pause, oneReplica | etcdLeader},
}

type nemesis struct {
	cluster *cluster.Cluster
	round   *traffic.Round
	random  *rand.Rand

	faults    []string
	handovers []history.Handover
}

// run causes one fault after the other, and leaves everything running.
func (n *nemesis) run(ctx context.Context, duration time.Duration) error {
	began, deck := time.Now(), slices.Clone(opening)
	for done := 0; done < len(opening) || time.Since(began) < duration; done++ {
		if len(deck) == 0 {
			deck = slices.Clone(others)
			n.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		n.rest(ctx, 500*time.Millisecond, 1500*time.Millisecond)
		if err := errors.Join(n.cause(ctx, deck[0], time.Since(began)), n.cluster.AwaitReady(ctx)); err != nil {
			return err
		}
		deck = deck[1:]
	}
	return nil
}

func (n *nemesis) rest(ctx context.Context, least, most time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(least + time.Duration(n.random.Int64N(int64(most-least)))):
	}
}

func (n *nemesis) choose(ctx context.Context, which victims) (nodes []cluster.Node, err error) {
	one := n.random.IntN(cluster.Size)
	for i := range cluster.Size {
		if which&allReplicas != 0 || which&oneReplica != 0 && i == one {
			nodes = append(nodes, n.cluster.Replicas[i])
		}
		if which&allMembers != 0 || which&oneMember != 0 && i == one {
			nodes = append(nodes, n.cluster.Members[i])
		}
	}
	if which&etcdLeader != 0 {
		leader, err := n.cluster.EtcdLeader(ctx)
		return append(nodes, leader), err
	}
	if which&controlling != 0 {
		// The fault before may have left the controllers on the move.
		if err := n.round.Collect(ctx, one, 3*check.LongestHandover); err != nil {
			return nil, err
		}
		leader, err := n.cluster.Controlling(ctx)
		return append(nodes, leader), err
	}
	return nodes, nil
}

func (n *nemesis) cause(ctx context.Context, f fault, at time.Duration) (err error) {
	nodes, err := n.choose(ctx, f.victims)
	if err != nil {
		return err
	}
	name, began := fmt.Sprintf("%.1f s: %s %v", at.Seconds(), f.name, nodes), time.Now()
	for _, node := range nodes {
		err = errors.Join(err, f.fail(node))
	}
	if f.victims == controlling {
		healthy := slices.IndexFunc(n.cluster.Replicas, func(it *cluster.Replica) bool { return it != nodes[0] })
		// If it gives up, the time that it waited tells the checker so.
		_ = n.round.Collect(ctx, healthy, 2*check.LongestHandover)
		n.handovers = append(n.handovers, history.Handover{Fault: name, Took: time.Since(began)})
		name += fmt.Sprintf("; the controllers moved in %.1f s", time.Since(began).Seconds())
	} else {
		n.rest(ctx, 200*time.Millisecond, 4*time.Second)
	}
	for _, node := range nodes {
		err = errors.Join(err, f.fix(node))
	}
	n.faults = append(n.faults, name)
	fmt.Println("  " + name)
	return err
}
