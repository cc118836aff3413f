// Command replicas checks three replicas on three etcd members while both are killed, paused and
// restarted. Start it with the script run.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"insula.dev/replicas/check"
	"insula.dev/replicas/cluster"
	"insula.dev/replicas/traffic"
)

// longestRound bounds the memory that the search for an order takes.
const longestRound = time.Minute

func main() {
	var settings cluster.Settings
	flag.StringVar(&settings.Binary, "binary", "", "the insula to check (default: $INSULA, or target/debug/insula)")
	flag.StringVar(&settings.EtcdScript, "etcd-cluster", "", "the script that runs etcd (default: hack/etcd-cluster)")
	flag.IntVar(&settings.Port, "port", 0, "the first of nine ports on loopback (default: any)")
	duration := flag.Duration("duration", 5*time.Minute, "how long to go on causing faults")
	seed := flag.Uint64("seed", rand.Uint64N(1<<32), "decides the faults and the clients' choices, though not their timing")
	flag.Parse()
	if flag.NArg() > 0 || *duration <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Otherwise a reader that goes away would end this before it has stopped the servers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := prove(ctx, settings, *duration, *seed); err != nil {
		fmt.Fprintf(os.Stderr, "FAILED with seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
	fmt.Println("all guarantees held with seed", *seed)
}

func prove(ctx context.Context, settings cluster.Settings, duration time.Duration, seed uint64) (err error) {
	if _, err := os.Stat(settings.Binary); err != nil {
		return fmt.Errorf("%w; build it with cargo, or name another with --binary", err)
	}
	if settings.Folder, err = os.MkdirTemp("", "insula-replicas-"); err != nil {
		return err
	}
	servers := &cluster.Cluster{Settings: settings}
	defer func() {
		if err = errors.Join(err, servers.Stop()); err != nil {
			err = fmt.Errorf("%w\nlogs, data and any history are in %s", err, settings.Folder)
		} else {
			err = os.RemoveAll(settings.Folder)
		}
	}()
	if err := servers.Start(ctx); err != nil {
		return err
	}
	rounds := (duration + longestRound - 1) / longestRound
	for number := 1; number <= int(rounds); number++ {
		fmt.Printf("round %d of %d, seed %d\n", number, rounds, seed)
		if err := play(ctx, servers, number, duration/rounds, rand.New(rand.NewPCG(seed, uint64(number)))); err != nil {
			return err
		}
	}
	return nil
}

// play records one history and judges it.
func play(ctx context.Context, servers *cluster.Cluster, number int, duration time.Duration, random *rand.Rand) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	round, err := traffic.Begin(ctx, servers, number, random)
	if err != nil {
		return err
	}
	hurting := nemesis{cluster: servers, round: round, random: random}
	if err := hurting.run(ctx, duration); err != nil {
		return err
	}
	h, err := round.End(ctx)
	if err != nil {
		return err
	}
	h.Faults, h.Handovers = hurting.faults, hurting.handovers
	counts := check.Count(h)
	fmt.Printf("  %d operations: %d done, %d conflicts, %d over quota, %d refused, %d unknown\n", len(h.Operations),
		counts["done"], counts["conflict"], counts["over quota"], counts["refused"], counts["unknown"])
	fmt.Printf("  %d events in %d watches, which moved to another replica %d times\n",
		counts["event"], len(h.Watches), counts["watch moved"])
	if err = errors.Join(check.Guarantees(h), check.Enough(h)); err != nil {
		text, _ := json.Marshal(h)
		err = errors.Join(err, os.WriteFile(filepath.Join(servers.Folder, "history.json"), text, 0o600))
	}
	return err
}
