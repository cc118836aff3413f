package check

import (
	"errors"
	"slices"
	"testing"
	"time"

	. "insula.dev/replicas/history"
)

// The operations of good, by position. Each lasts from 10 times that until 5 later.
const (
	createA = iota
	createB
	updateA
	readA
	staleUpdate
	deleteA
	createBAgain
	lastList
)

// good is a correct history of one shelf with room for one object.
func good() History {
	a1, a2, b := Version{Value: "a1", Revision: 11}, Version{Value: "a2", Revision: 12}, Version{Value: "b", Revision: 14}
	ops := []Operation{
		{Verb: Create, Key: "a", Value: "a1", Outcome: Done, Seen: Contents{"a": a1}, Revision: 11},
		{Verb: Create, Key: "b", Value: "extra", Outcome: OverQuota},
		{Verb: Update, Key: "a", Value: "a2", Replaces: "a1", Outcome: Done, Seen: Contents{"a": a2}, Revision: 12},
		{Verb: Get, Key: "a", Outcome: Done, Seen: Contents{"a": a2}, Revision: 12},
		{Verb: Update, Key: "a", Value: "a3", Replaces: "a1", Outcome: Conflict},
		{Verb: Delete, Key: "a", Replaces: "a2", Outcome: Done},
		{Verb: Create, Key: "b", Value: "b", Outcome: Done, Seen: Contents{"b": b}, Revision: 14},
		{Verb: List, Outcome: Done, Seen: Contents{"b": b}, Revision: 15},
	}
	for i := range ops {
		ops[i].Shelf, ops[i].Call, ops[i].Return = "s", time.Duration(10*i), time.Duration(10*i+5)
	}
	events := []Event{
		{Type: Added, Key: "a", Version: a1},
		{Type: Modified, Key: "a", Version: a2, Replaces: "a1"},
		{Type: Bookmark, Version: Version{Revision: 12}},
		{Type: Deleted, Key: "a", Version: Version{Value: "a2", Revision: 13}},
		{Type: Added, Key: "b", Version: b},
	}
	return History{
		Limits:     map[string]int{"s": 1},
		Operations: ops,
		Watches:    []Watch{{Shelf: "s", From: 10, Events: events, Through: 15}},
		Handovers:  []Handover{{Took: LongestHandover}},
	}
}

func answer(position int, outcome Outcome) func(*History) {
	return func(h *History) {
		op := &h.Operations[position]
		op.Outcome, op.Seen, op.Revision = outcome, nil, 0
	}
}

func read(position int, key, value string, revision uint64) func(*History) {
	return func(h *History) {
		h.Operations[position].Seen = Contents{key: {Value: value, Revision: revision}}
	}
}

// deliver gives the watch the events of good with these positions.
func deliver(positions ...int) func(*History) {
	return func(h *History) {
		h.Watches[0].Events = nil
		for _, position := range positions {
			h.Watches[0].Events = append(h.Watches[0].Events, good().Watches[0].Events[position])
		}
	}
}

func edited(edits ...func(*History)) History {
	h := good()
	for _, edit := range edits {
		edit(&h)
	}
	return h
}

func TestCorrectHistoriesPass(t *testing.T) {
	overlap := func(h *History) { h.Operations[updateA].Return = h.Operations[readA].Return }
	staleRead := read(readA, "a", "a1", 11)
	secondDelete := func(h *History) {
		late := h.Operations[deleteA]
		late.Outcome, late.Call = Unknown, h.Operations[lastList].Call-1
		h.Operations = slices.Insert(h.Operations, 0, late)
	}
	for name, h := range map[string]History{
		"as it is":                            good(),
		"an old value during the write":       edited(overlap, staleRead),
		"an unknown write that happened":      edited(answer(updateA, Unknown)),
		"an unknown write that did not":       edited(answer(staleUpdate, Unknown)),
		"an unknown delete that happened":     edited(answer(deleteA, Unknown)),
		"an unknown delete that did not":      edited(secondDelete),
		"two unknown deletes":                 edited(answer(deleteA, Unknown), secondDelete),
		"a refused write":                     edited(answer(staleUpdate, Refused)),
		"a read that got no answer":           edited(answer(readA, Unknown)),
		"a watch that was told to list again": edited(deliver(0, 1), func(h *History) { h.Watches[0].Through = 0 }),
		"an unknown write that happened late": edited(answer(createBAgain, Unknown), func(h *History) {
			h.Operations[createBAgain].Call, h.Operations[createBAgain].Return = 1, 2
		}),
	} {
		if err := Guarantees(h); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEachCheckerRejectsWhatBreaksItsGuarantee(t *testing.T) {
	limit := func(room int) func(*History) { return func(h *History) { h.Limits["s"] = room } }
	earlyCreate := func(h *History) { h.Operations[deleteA].Call, h.Operations[deleteA].Return = 66, 67 }
	lostCreate := func(h *History) { h.Operations[lastList].Seen = nil }
	oldList := func(h *History) { h.Operations[lastList].Revision = 13 }
	earlyBookmark := func(h *History) { h.Watches[0].Events[2].Revision = 13 }
	for _, bad := range []struct {
		name    string
		history History
		checker func(History) error
		err     error
	}{
		{"a stale read", edited(read(readA, "a", "a1", 11)), Linearizable, ErrNotLinearizable},
		{"a read from the future", edited(func(h *History) { h.Operations[readA].Call, h.Operations[readA].Return = 6, 7 }), Linearizable, ErrNotLinearizable},
		{"an object that is missed", edited(answer(readA, NotFound)), Linearizable, ErrNotLinearizable},
		{"a lost write", edited(lostCreate), Linearizable, ErrNotLinearizable},
		{"two winners of one swap", edited(answer(staleUpdate, Done)), Linearizable, ErrNotLinearizable},
		{"a conflict without cause", edited(answer(createB, Conflict)), Linearizable, ErrNotLinearizable},
		{"a refused delete that happened", edited(answer(deleteA, Refused)), Linearizable, ErrNotLinearizable},
		{"an unknown write that comes and goes", edited(answer(updateA, Unknown), read(lastList, "a", "a1", 11)), Linearizable, ErrNotLinearizable},
		{"a refused write that happened", edited(answer(updateA, Refused)), NoPhantoms, ErrPhantomWrite},
		{"one that only a watch saw", edited(answer(createA, Conflict)), NoPhantoms, ErrPhantomWrite},
		{"a value from nowhere", edited(read(readA, "a", "other", 12)), NoPhantoms, ErrPhantomWrite},
		{"a value with two revisions", edited(read(readA, "a", "a2", 13)), Revisions, ErrRevisions},
		{"a revision with two values", edited(read(readA, "a", "a3", 12)), Revisions, ErrRevisions},
		{"a list that goes back", edited(oldList), Revisions, ErrRevisions},
		{"a refusal with room left", edited(limit(2)), ExactQuota, ErrQuotaInexact},
		{"an object too many", edited(earlyCreate), ExactQuota, ErrQuotaInexact},
		{"swapped events", edited(deliver(0, 1, 4, 3)), WatchOrdered, ErrWatchOrder},
		{"an event behind a bookmark", edited(earlyBookmark), WatchOrdered, ErrWatchOrder},
		{"an event from before the start", edited(func(h *History) { h.Watches[0].From = 11 }), WatchOrdered, ErrWatchOrder},
		{"a repeat after resuming", edited(deliver(0, 1, 2, 1, 3, 4)), WatchUnique, ErrWatchDuplicate},
		{"a gap", edited(deliver(0, 3, 4)), WatchComplete, ErrWatchIncomplete},
		{"a whole life missed", edited(deliver(4)), WatchComplete, ErrWatchIncomplete},
		{"a watch that falls silent", edited(deliver(0, 1, 3)), WatchComplete, ErrWatchIncomplete},
		{"a deletion that another watch saw", edited(deliver(0, 1, 4), func(h *History) { h.Watches = append(h.Watches, good().Watches...) }), WatchComplete, ErrWatchIncomplete},
		{"a deletion that no watch saw", edited(deliver(0, 1, 4)), ListsMatchWatches, ErrListMismatch},
		{"a list newer than it says", edited(oldList), ListsMatchWatches, ErrListMismatch},
		{"a late handover", edited(func(h *History) { h.Handovers[0].Took++ }), Handovers, ErrSlowHandover},
		{"a 401", edited(answer(readA, Unexpected)), Answers, ErrUnexpectedAnswer},
	} {
		if err := bad.checker(bad.history); !errors.Is(err, bad.err) {
			t.Errorf("%s: its checker said %v", bad.name, err)
		}
		if err := Guarantees(bad.history); !errors.Is(err, bad.err) {
			t.Errorf("%s: all checkers together said %v", bad.name, err)
		}
	}
}

func TestAnIdleRunProvesNothing(t *testing.T) {
	busy := func() History {
		h := good()
		h.Duration, h.Replicas, h.Operations = time.Second, 1, slices.Repeat(h.Operations, 3)
		for i := range h.Watches[0].Events {
			h.Watches[0].Events[i].Replica = i
		}
		return h
	}
	if err := Enough(busy()); err != nil {
		t.Fatal(err)
	}
	for name, edit := range map[string]func(*History){
		"too slow":               func(h *History) { h.Duration = time.Minute },
		"a starved replica":      func(h *History) { h.Replicas = 2 },
		"no handover":            func(h *History) { h.Handovers = nil },
		"no watch that moved":    deliver(0, 1, 2, 3, 4),
		"a quota that never bit": answer(createB, Refused),
	} {
		h := busy()
		edit(&h)
		if err := Enough(h); !errors.Is(err, ErrTooLittle) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
