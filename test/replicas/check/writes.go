package check

import (
	"cmp"
	"fmt"
	"slices"

	"insula.dev/replicas/history"
)

// NoPhantoms checks that whatever was read or watched comes from a write that may have succeeded.
func NoPhantoms(h history.History) error {
	possible := map[[3]string]bool{}
	for _, op := range h.Operations {
		if op.Outcome == history.Done || op.Outcome == history.Unknown {
			possible[[3]string{op.Shelf, op.Key, op.Value}] = true
		}
	}
	for _, op := range h.Operations {
		for key, version := range op.Seen {
			if !possible[[3]string{op.Shelf, key, version.Value}] {
				return fmt.Errorf("%w: %s, in %+v", ErrPhantomWrite, version.Value, op)
			}
		}
	}
	for _, watch := range h.Watches {
		for _, event := range watch.Events {
			if event.Type != history.Bookmark && !possible[[3]string{watch.Shelf, event.Key, event.Value}] {
				return fmt.Errorf("%w: %+v", ErrPhantomWrite, event)
			}
		}
	}
	return nil
}

// Revisions checks that values and revisions go in pairs, and that, across all shelves, no write
// or list has a revision below one that some client knew before it began.
func Revisions(h history.History) error {
	revisionOf, valueAt := map[string]uint64{}, map[uint64]string{}
	var dated []history.Operation
	for _, op := range h.Operations {
		for _, version := range op.Seen {
			revision := cmp.Or(revisionOf[version.Value], version.Revision)
			value := cmp.Or(valueAt[version.Revision], version.Value)
			if revision != version.Revision || value != version.Value {
				return fmt.Errorf("%w: %+v, but also %s at %d", ErrRevisions, version, value, revision)
			}
			revisionOf[value], valueAt[revision] = revision, value
		}
		if op.Revision != 0 {
			dated = append(dated, op)
		}
	}
	returned := slices.Clone(dated)
	slices.SortFunc(dated, func(a, b history.Operation) int { return cmp.Compare(a.Call, b.Call) })
	slices.SortFunc(returned, func(a, b history.Operation) int { return cmp.Compare(a.Return, b.Return) })
	var newest history.Operation
	for _, op := range dated {
		for ; len(returned) > 0 && returned[0].Return < op.Call; returned = returned[1:] {
			if returned[0].Revision > newest.Revision {
				newest = returned[0]
			}
		}
		isReused := op.Value != "" && op.Revision == newest.Revision
		if op.Verb != history.Get && op.Revision < newest.Revision || isReused {
			return fmt.Errorf("%w: %+v, after %+v", ErrRevisions, op, newest)
		}
	}
	return nil
}
