package check

import (
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/anishathalye/porcupine"

	"insula.dev/replicas/history"
)

const searchTime = time.Minute

// Linearizable checks that each operation took effect at one moment between its call and its
// return. It takes any refusal by a quota as justified.
func Linearizable(h history.History) error {
	for shelf := range h.Limits {
		if err := search(settled(h, shelf), 0); err != nil {
			return fmt.Errorf("%w: on %s, %w", ErrNotLinearizable, shelf, err)
		}
	}
	return nil
}

// ExactQuota checks that a create was refused when its shelf was full, and only then.
func ExactQuota(h history.History) error {
	for shelf, limit := range h.Limits {
		if limit == 0 {
			continue
		}
		ops := settled(h, shelf)
		if err := search(ops, limit); err != nil && search(ops, 0) == nil {
			return fmt.Errorf("%w: on %s with room for %d, %w", ErrQuotaInexact, shelf, limit, err)
		}
	}
	return nil
}

// settled returns a shelf's operations with every unknown outcome decided.
//
// A value that was stored is read before it is replaced, or else by the last list. So a write took
// effect if its value was seen, and a delete did if its value is gone and nothing else took it.
// Either may have done so long after its client gave up.
func settled(h history.History, shelf string) []history.Operation {
	var ops, deletes []history.Operation
	var last history.Operation
	seen, replaced := map[string]bool{}, map[string]bool{}
	for _, op := range h.Operations {
		for _, version := range op.Seen {
			seen[version.Value] = true
		}
		if op.Shelf == shelf && op.Verb == history.List && op.Outcome == history.Done && op.Call >= last.Call {
			last = op
		}
	}
	happened := func(op history.Operation) history.Operation {
		op.Outcome, op.Return = history.Done, math.MaxInt64
		return op
	}
	for _, op := range h.Operations {
		switch {
		case op.Shelf != shelf || op.Outcome == history.Refused || op.Outcome == history.Unexpected:
			continue
		case op.Outcome == history.Unknown && seen[op.Value]:
			op = happened(op)
		case op.Outcome == history.Unknown:
			if op.Verb == history.Delete {
				deletes = append(deletes, op)
			}
			continue
		}
		replaced[op.Replaces] = replaced[op.Replaces] || op.Outcome == history.Done
		ops = append(ops, op)
	}
	// Of several deletes of one version, the earliest explains all that a later one would.
	earliest := map[string]history.Operation{}
	for _, op := range deletes {
		other, exists := earliest[op.Replaces]
		isGone := !replaced[op.Replaces] && last.Seen[op.Key].Value != op.Replaces
		if isGone && (!exists || op.Call < other.Call) {
			earliest[op.Replaces] = op
		}
	}
	for _, op := range earliest {
		ops = append(ops, happened(op))
	}
	return ops
}

// values is the model of a shelf.
type values map[string]string

// step tells whether a shelf could answer as it did, and what it holds afterwards.
func step(shelf values, op history.Operation, limit int) (bool, values) {
	current, exists := shelf[op.Key]
	expected := history.Done
	switch {
	case op.Verb == history.List:
		same := func(value string, seen history.Version) bool { return value == seen.Value }
		return maps.EqualFunc(shelf, op.Seen, same), shelf
	case op.Verb == history.Get:
		return current == op.Seen[op.Key].Value && exists == (op.Outcome == history.Done), shelf
	case op.Verb != history.Create && !exists:
		expected = history.NotFound
	case current != op.Replaces:
		expected = history.Conflict
	case op.Verb == history.Create && limit > 0 && len(shelf) >= limit,
		op.Verb == history.Create && limit == 0 && op.Outcome == history.OverQuota:
		expected = history.OverQuota
	}
	if op.Outcome != history.Done || expected != history.Done {
		return op.Outcome == expected, shelf
	}
	next := maps.Clone(shelf)
	next[op.Key] = op.Value
	if op.Verb == history.Delete {
		delete(next, op.Key)
	}
	return true, next
}

func search(ops []history.Operation, limit int) error {
	model := porcupine.Model{
		Init:  func() any { return values{} },
		Equal: func(a, b any) bool { return maps.Equal(a.(values), b.(values)) },
		Step: func(state, input, _ any) (bool, any) {
			return step(state.(values), input.(history.Operation), limit)
		},
	}
	timed := make([]porcupine.Operation, len(ops))
	for i, op := range ops {
		timed[i] = porcupine.Operation{ClientId: op.Client, Input: op, Call: int64(op.Call), Return: int64(op.Return)}
	}
	switch porcupine.CheckOperationsTimeout(model, timed, searchTime) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("no order was found within %v", searchTime)
	}
	_, info := porcupine.CheckOperationsVerbose(model, timed, searchTime)
	return fmt.Errorf("no order explains %+v", firstUnexplained(ops, info))
}

// firstUnexplained is the first operation to return among those that the longest order leaves out.
func firstUnexplained(ops []history.Operation, info porcupine.LinearizationInfo) history.Operation {
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	placed := make([]bool, len(ops))
	for _, index := range longest {
		placed[index] = true
	}
	first := history.Operation{Return: math.MaxInt64}
	for i, op := range ops {
		if !placed[i] && op.Return <= first.Return {
			first = op
		}
	}
	return first
}
