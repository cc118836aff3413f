package traffic

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"insula.dev/replicas/cluster"
	"insula.dev/replicas/history"
)

type client struct {
	api
	id     int
	round  *Round
	random *rand.Rand
	writes int
	// known is what it last saw of each shelf, which is often out of date.
	known map[string]history.Contents
}

func (r *Round) newClient(id int) *client {
	random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
	return &client{api: connect(r.cluster), id: id, round: r, random: random, known: map[string]history.Contents{}}
}

func (c *client) run(ctx context.Context) {
	defer c.client.CloseIdleConnections()
	for ctx.Err() == nil {
		// Most stay with one replica, or a paused one would soon hold them all.
		replica := c.id % cluster.Size
		if c.id < cluster.Size {
			replica = c.random.IntN(cluster.Size)
		}
		rest := time.Duration(c.random.Int64N(int64(20 * time.Millisecond)))
		if c.act(context.WithoutCancel(ctx), replica).Outcome == history.Refused {
			rest += 100 * time.Millisecond
		}
		time.Sleep(rest)
	}
}

func (c *client) act(ctx context.Context, replica int) history.Operation {
	shelf := c.round.shelves[c.random.IntN(len(c.round.shelves))]
	op := history.Operation{Replica: replica, Shelf: shelf, Key: fmt.Sprint("k", c.random.IntN(keys))}
	switch choice := c.random.IntN(10); {
	case choice < 2:
		return c.list(ctx, replica, shelf)
	case choice < 4:
		op.Verb = history.Get
		return c.perform(ctx, op, 0)
	case choice < 6:
		op.Verb = history.Create
		return c.perform(ctx, op, 0)
	case choice < 8:
		op.Verb = history.Update
	default:
		op.Verb = history.Delete
	}
	old, isKnown := c.known[shelf][op.Key]
	if !isKnown || c.random.IntN(4) > 0 {
		read := op
		read.Verb = history.Get
		if read = c.perform(ctx, read, 0); read.Outcome != history.Done {
			return read
		}
		old = read.Seen[op.Key]
	}
	op.Replaces = old.Value
	return c.perform(ctx, op, old.Revision)
}

func (c *client) list(ctx context.Context, replica int, shelf string) history.Operation {
	return c.perform(ctx, history.Operation{Replica: replica, Shelf: shelf, Verb: history.List}, 0)
}

// secret gives a write its value. Now and then it is large, to fill a batch.
func (c *client) secret(op *history.Operation, expected uint64) object {
	c.writes++
	op.Value = fmt.Sprint(c.id, ".", c.writes)
	metadata := object{"name": op.Key, "annotations": object{"value": op.Value, "replaces": op.Replaces}}
	if expected != 0 {
		metadata["resourceVersion"] = strconv.FormatUint(expected, 10)
	}
	size := 8
	if c.random.IntN(200) == 0 {
		size = 256 << 10
	}
	return object{"metadata": metadata, "stringData": object{"padding": strings.Repeat("x", size)}}
}

// perform sends an operation, and records it with its answer.
func (c *client) perform(ctx context.Context, op history.Operation, expected uint64) history.Operation {
	collection := inWorkspace(op.Shelf, "secrets")
	method, path, body := http.MethodGet, collection+"/"+op.Key, object(nil)
	switch op.Verb {
	case history.List:
		path = collection
	case history.Create:
		method, path, body = http.MethodPost, collection, c.secret(&op, 0)
	case history.Update:
		method, body = http.MethodPut, c.secret(&op, expected)
	case history.Delete:
		method, body = http.MethodDelete, object{"preconditions": object{"resourceVersion": strconv.FormatUint(expected, 10)}}
	}
	var answer reply
	op.Client, op.Call = c.id, time.Since(c.round.began)
	answer, op.Outcome, op.Detail = c.call(ctx, op.Replica, method, path, body)
	op.Return = time.Since(c.round.began)

	// It is the workspace that was not found, then.
	if op.Outcome == history.NotFound && !strings.HasPrefix(op.Detail, "secrets ") {
		op.Outcome = history.Unexpected
	}
	if op.Outcome == history.Done && op.Verb != history.Delete {
		if op.Verb != history.List {
			answer.Items = []reply{answer}
		}
		if c.known[op.Shelf] == nil {
			c.known[op.Shelf] = history.Contents{}
		}
		op.Seen, op.Revision = history.Contents{}, answer.version().Revision
		for _, item := range answer.Items {
			op.Seen[item.Metadata.Name], c.known[op.Shelf][item.Metadata.Name] = item.version(), item.version()
		}
	}
	c.round.lock.Lock()
	defer c.round.lock.Unlock()
	c.round.history.Operations = append(c.round.history.Operations, op)
	return op
}
