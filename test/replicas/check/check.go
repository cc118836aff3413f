// Package check judges a history. Each guarantee has its own checker and its own error.
package check

import (
	"errors"
	"fmt"
	"time"

	"insula.dev/replicas/history"
)

var (
	ErrUnexpectedAnswer = errors.New("an answer is not one that the API allows")
	ErrPhantomWrite     = errors.New("a write that failed, or was never made, took effect")
	ErrRevisions        = errors.New("revisions do not follow real time")
	ErrNotLinearizable  = errors.New("the operations are not linearizable")
	ErrQuotaInexact     = errors.New("a quota was not exact")
	ErrWatchOrder       = errors.New("a watch is out of order")
	ErrWatchDuplicate   = errors.New("a watch repeats an event")
	ErrWatchIncomplete  = errors.New("a watch misses an event")
	ErrListMismatch     = errors.New("a list differs from what a watch shows at its revision")
	ErrSlowHandover     = errors.New("the controllers did not move in time")
	ErrTooLittle        = errors.New("too little succeeded to prove anything")
)

const LongestHandover = 10 * time.Second

// Guarantees returns every guarantee that the history breaks.
func Guarantees(h history.History) error {
	var broken []error
	for _, checker := range []func(history.History) error{
		Answers, NoPhantoms, Revisions, Linearizable, ExactQuota,
		WatchOrdered, WatchUnique, WatchComplete, ListsMatchWatches, Handovers,
	} {
		broken = append(broken, checker(h))
	}
	return errors.Join(broken...)
}

func Answers(h history.History) error {
	for _, op := range h.Operations {
		if op.Outcome == history.Unexpected {
			return fmt.Errorf("%w: %+v", ErrUnexpectedAnswer, op)
		}
	}
	return nil
}

func Handovers(h history.History) error {
	for _, handover := range h.Handovers {
		if handover.Took > LongestHandover {
			return fmt.Errorf("%w: %s, after %v", ErrSlowHandover, handover.Fault, handover.Took)
		}
	}
	return nil
}

// Enough refuses a history that keeps the guarantees because next to nothing happened in it.
func Enough(h history.History) error {
	const successesPerSecond, ofEachCase = 10, 3
	counts := Count(h)
	least := map[string]int{
		"done":     int(successesPerSecond * h.Duration.Seconds()),
		"handover": 1,
	}
	for _, name := range []string{
		"get done", "list done", "create done", "update done", "delete done",
		"update conflict", "create over quota", "watch moved",
	} {
		least[name] = ofEachCase
	}
	for replica := range h.Replicas {
		least[fmt.Sprint("write on replica ", replica)] = ofEachCase
	}
	for name, wanted := range least {
		if counts[name] < wanted {
			return fmt.Errorf("%w: %q happened %d times, not %d", ErrTooLittle, name, counts[name], wanted)
		}
	}
	return nil
}

// Count tells how often each thing happened.
func Count(h history.History) map[string]int {
	counts := map[string]int{"handover": len(h.Handovers)}
	for _, op := range h.Operations {
		counts[string(op.Outcome)]++
		counts[fmt.Sprint(op.Verb, " ", op.Outcome)]++
		if op.Value != "" && op.Outcome == history.Done {
			counts[fmt.Sprint("write on replica ", op.Replica)]++
		}
	}
	for _, watch := range h.Watches {
		counts["event"] += len(watch.Events)
		for i := 1; i < len(watch.Events); i++ {
			if watch.Events[i].Replica != watch.Events[i-1].Replica {
				counts["watch moved"]++
			}
		}
	}
	return counts
}
