package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	"insula.dev/replicas/cluster"
	"insula.dev/replicas/history"
)

const (
	clients         = 9
	watchesPerShelf = 2
	keys            = 4
	room            = 2
	patience        = 30 * time.Second
)

// Round is one history in the making. A shelf is the Secrets of one new workspace.
type Round struct {
	cluster *cluster.Cluster
	random  *rand.Rand
	began   time.Time
	shelves []string
	probes  int

	stopClients, stopWatchers context.CancelFunc
	clients, watchers         sync.WaitGroup
	followers                 []*watcher

	lock    sync.Mutex
	history history.History
}

// Begin makes the workspaces, and starts the clients and the watches.
func Begin(ctx context.Context, on *cluster.Cluster, number int, random *rand.Rand) (*Round, error) {
	r := &Round{cluster: on, random: random, began: time.Now()}
	r.history = history.History{Replicas: cluster.Size, Limits: map[string]int{}}
	hard := object{"count/secrets": strconv.Itoa(room)}
	type creation struct {
		path string
		body object
	}
	var setup []creation
	for _, purpose := range []string{"a", "b", "resource-quota", "workspace-quota"} {
		shelf := fmt.Sprint("round-", number, "-", purpose)
		r.shelves, r.history.Limits[shelf] = append(r.shelves, shelf), room
		const workspaces = "/clusters/root/apis/tenancy.kcp.io/v1alpha1/workspaces"
		setup = append(setup, creation{workspaces, named("tenancy.kcp.io/v1alpha1", "Workspace", shelf, nil)})
		switch purpose {
		case "resource-quota":
			setup = append(setup, creation{inWorkspace(shelf, "resourcequotas"), named("v1", "ResourceQuota", "q", object{"hard": hard})})
		case "workspace-quota":
			quota := named("insula.dev/v1alpha1", "WorkspaceQuota", shelf, object{"workspace": shelf, "hard": hard})
			setup = append(setup, creation{"/clusters/root/apis/insula.dev/v1alpha1/workspacequotas", quota})
		default:
			r.history.Limits[shelf] = 0
		}
	}
	api := connect(on)
	for _, it := range setup {
		if err := insist(ctx, patience, func(replica int) error { return api.ensure(ctx, replica, it.path, it.body) }); err != nil {
			return nil, err
		}
	}

	var working, watching context.Context
	working, r.stopClients = context.WithCancel(ctx)
	watching, r.stopWatchers = context.WithCancel(ctx)
	start := func(group *sync.WaitGroup, work func()) {
		group.Add(1)
		go func() { defer group.Done(); work() }()
	}
	for range watchesPerShelf {
		for _, shelf := range r.shelves {
			follower := &watcher{client: r.newClient(clients + len(r.followers)), shelf: shelf}
			r.followers = append(r.followers, follower)
			start(&r.watchers, func() { follower.run(watching) })
		}
	}
	for id := range clients {
		client := r.newClient(id)
		start(&r.clients, func() { client.run(working) })
	}
	return r, nil
}

// End stops the traffic, lists each shelf once more, and lets the watches catch up with that.
func (r *Round) End(ctx context.Context) (history.History, error) {
	r.stopClients()
	r.clients.Wait()
	r.history.Duration = time.Since(r.began)
	defer r.stopWatchers()
	last, reader := map[string]history.Operation{}, r.newClient(clients+len(r.followers))
	for _, shelf := range r.shelves {
		err := insist(ctx, patience, func(replica int) error {
			if last[shelf] = reader.list(ctx, replica, shelf); last[shelf].Outcome != history.Done {
				return fmt.Errorf("cannot list %s after the faults: %s", shelf, last[shelf].Detail)
			}
			return nil
		})
		if err != nil {
			return history.History{}, err
		}
	}
	// A watch that stays behind is for the checkers to find.
	_ = insist(ctx, patience, func(int) error {
		for _, follower := range r.followers {
			if !follower.hasReached(last[follower.shelf]) {
				return fmt.Errorf("a watch of %s is behind", follower.shelf)
			}
		}
		return nil
	})
	r.stopWatchers()
	r.watchers.Wait()
	for _, follower := range r.followers {
		if count := len(follower.watches); count > 0 && !follower.expired {
			follower.watches[count-1].Through = last[follower.shelf].Revision
		}
		r.history.Watches = append(r.history.Watches, follower.watches...)
	}
	return r.history, ctx.Err()
}

// Collect leaves garbage through a healthy replica, and waits until a controller has taken it.
func (r *Round) Collect(ctx context.Context, healthy int, patience time.Duration) error {
	r.probes++
	api, name, path := connect(r.cluster), fmt.Sprint("garbage-", r.probes), inWorkspace(r.shelves[0], "configmaps")
	defer api.client.CloseIdleConnections()
	garbage := named("v1", "ConfigMap", name, nil)
	owner := object{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}
	garbage["metadata"] = object{"name": name, "ownerReferences": []object{owner}}
	exists := false
	return insist(ctx, patience, func(int) error {
		if !exists {
			if err := api.ensure(ctx, healthy, path, garbage); err != nil {
				return err
			}
			exists = true
		}
		if _, outcome, _ := api.call(ctx, healthy, http.MethodGet, path+"/"+name, nil); outcome != history.NotFound {
			return fmt.Errorf("no controller has collected %s within %v", name, patience)
		}
		return nil
	})
}
