package traffic

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"insula.dev/replicas/cluster"
	"insula.dev/replicas/history"
)

// watcher follows a shelf as an informer does, but keeps moving to the next replica.
type watcher struct {
	*client
	shelf string

	lock     sync.Mutex
	watches  []history.Watch
	contents history.Contents
	position uint64
	// expired is set while it has to list again.
	expired bool
}

func (w *watcher) run(ctx context.Context) {
	defer w.client.client.CloseIdleConnections()
	// A replica that has just started has no history, but another may.
	expiries := cluster.Size
	for replica := w.id; ctx.Err() == nil; replica++ {
		switch replica %= cluster.Size; {
		case expiries >= cluster.Size:
			if w.relist(ctx, replica) {
				expiries = 0
			}
		case w.follow(ctx, replica):
			expiries++
		case ctx.Err() == nil && w.isAdvancing(replica):
			expiries = 0
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// isAdvancing tells whether the last event came from this replica.
func (w *watcher) isAdvancing(replica int) bool {
	events := w.watches[len(w.watches)-1].Events
	return len(events) > 0 && events[len(events)-1].Replica == replica
}

func (w *watcher) relist(ctx context.Context, replica int) bool {
	list := w.list(ctx, replica, w.shelf)
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.expired = list.Outcome != history.Done; !w.expired {
		w.watches = append(w.watches, history.Watch{Shelf: w.shelf, Start: list.Seen, From: list.Revision})
		w.contents, w.position = maps.Clone(list.Seen), list.Revision
	}
	return !w.expired
}

// follow watches for a while, and returns whether the replica lacks the history for it.
func (w *watcher) follow(ctx context.Context, replica int) (hasExpired bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(200+w.random.IntN(1800))*time.Millisecond)
	defer cancel()
	query := fmt.Sprint("?watch=true&allowWatchBookmarks=true&resourceVersion=", w.position)
	response, err := w.open(ctx, replica, http.MethodGet, inWorkspace(w.shelf, "secrets")+query, nil)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	for events := json.NewDecoder(response.Body); response.StatusCode == http.StatusOK; {
		var line struct {
			Type   history.EventType
			Object reply
		}
		if events.Decode(&line) != nil || line.Type == "ERROR" {
			return line.Object.Code == http.StatusGone
		}
		meta := line.Object.Metadata
		w.record(history.Event{
			Replica: replica, Type: line.Type, Key: meta.Name,
			Version: line.Object.version(), Replaces: meta.Annotations.Replaces,
		})
	}
	return response.StatusCode == http.StatusGone
}

func (w *watcher) record(event history.Event) {
	w.lock.Lock()
	defer w.lock.Unlock()
	watch := &w.watches[len(w.watches)-1]
	watch.Events, w.position = append(watch.Events, event), event.Revision
	w.contents.Apply(event)
}

// hasReached tells whether it has seen all that led to this list. Contents can recur, so it also
// has to be past every write that was answered.
func (w *watcher) hasReached(list history.Operation) bool {
	newest := uint64(0)
	w.round.lock.Lock()
	for _, op := range w.round.history.Operations {
		for _, version := range op.Seen {
			if op.Shelf == w.shelf {
				newest = max(newest, version.Revision)
			}
		}
	}
	w.round.lock.Unlock()
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.position >= list.Revision || w.position >= newest && w.contents != nil && maps.Equal(w.contents, list.Seen)
}
