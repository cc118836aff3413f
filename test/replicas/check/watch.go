package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"insula.dev/replicas/history"
)

// WatchOrdered checks that no event comes at or before a revision that its watch has passed.
func WatchOrdered(h history.History) error {
	for _, watch := range h.Watches {
		passed, delivered := watch.From, map[uint64]bool{}
		for _, event := range watch.Events {
			isChange := event.Type != history.Bookmark
			isLate := event.Revision < passed || isChange && event.Revision == passed
			if isLate && !(isChange && delivered[event.Revision]) {
				return fmt.Errorf("%w: on %s, %+v after %d", ErrWatchOrder, watch.Shelf, event, passed)
			}
			passed = max(passed, event.Revision)
			delivered[event.Revision] = delivered[event.Revision] || isChange
		}
	}
	return nil
}

func WatchUnique(h history.History) error {
	for _, watch := range h.Watches {
		delivered := map[uint64]bool{}
		for _, event := range watch.Events {
			if event.Type == history.Bookmark {
				continue
			}
			if delivered[event.Revision] {
				return fmt.Errorf("%w: on %s, %+v", ErrWatchDuplicate, watch.Shelf, event)
			}
			delivered[event.Revision] = true
		}
	}
	return nil
}

// changes returns a watch's events as if it had been in order and without duplicates, and the
// revision up to which it should have all.
func changes(watch history.Watch) ([]history.Event, uint64) {
	events, through := slices.Clone(watch.Events), max(watch.From, watch.Through)
	for _, event := range events {
		through = max(through, event.Revision)
	}
	events = slices.DeleteFunc(events, func(it history.Event) bool { return it.Type == history.Bookmark })
	slices.SortStableFunc(events, func(a, b history.Event) int { return cmp.Compare(a.Revision, b.Revision) })
	return slices.CompactFunc(events, func(a, b history.Event) bool { return a.Revision == b.Revision }), through
}

// WatchComplete checks that each event continues from the one before, and that a watch has every
// change in its range that any client or other watch knows of.
func WatchComplete(h history.History) error {
	known := map[string]map[history.Version]bool{}
	for shelf := range h.Limits {
		known[shelf] = map[history.Version]bool{}
	}
	for _, op := range h.Operations {
		for _, version := range op.Seen {
			known[op.Shelf][version] = true
		}
	}
	for _, watch := range h.Watches {
		events, _ := changes(watch)
		for _, event := range events {
			known[watch.Shelf][event.Version] = true
		}
	}
	for _, watch := range h.Watches {
		events, through := changes(watch)
		contents, delivered := startOf(watch), map[history.Version]bool{}
		for _, event := range events {
			before := event.Replaces
			if event.Type == history.Deleted {
				before = event.Value
			}
			if contents[event.Key].Value != before || (event.Type == history.Added) != (before == "") {
				return fmt.Errorf("%w: on %s, before %+v", ErrWatchIncomplete, watch.Shelf, event)
			}
			contents.Apply(event)
			delivered[event.Version] = true
		}
		for version := range known[watch.Shelf] {
			if watch.From < version.Revision && version.Revision <= through && !delivered[version] {
				return fmt.Errorf("%w: on %s, %+v", ErrWatchIncomplete, watch.Shelf, version)
			}
		}
	}
	return nil
}

// ListsMatchWatches checks that a list holds what the events up to its revision lead to. This also
// finds a deletion that every watch missed.
func ListsMatchWatches(h history.History) error {
	lists := slices.DeleteFunc(slices.Clone(h.Operations), func(op history.Operation) bool {
		return op.Verb != history.List || op.Outcome != history.Done
	})
	slices.SortFunc(lists, func(a, b history.Operation) int { return cmp.Compare(a.Revision, b.Revision) })
	for _, watch := range h.Watches {
		events, through := changes(watch)
		contents := startOf(watch)
		for _, list := range lists {
			if list.Shelf != watch.Shelf || list.Revision < watch.From || list.Revision > through {
				continue
			}
			for ; len(events) > 0 && events[0].Revision <= list.Revision; events = events[1:] {
				contents.Apply(events[0])
			}
			if !maps.Equal(contents, list.Seen) {
				return fmt.Errorf("%w: %+v, but the watch has %v", ErrListMismatch, list, contents)
			}
		}
	}
	return nil
}

func startOf(watch history.Watch) history.Contents {
	contents := history.Contents{}
	maps.Copy(contents, watch.Start)
	return contents
}
