// Package history is what clients asked and were told.
//
// Every write stores a value that no other write has, and every update or delete names the
// version that it replaces. So a value that is read tells which write took effect.
package history

import "time"

type Verb string

const (
	Get    Verb = "get"
	List   Verb = "list"
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

type Outcome string

const (
	Done      Outcome = "done"
	NotFound  Outcome = "not found"
	Conflict  Outcome = "conflict"
	OverQuota Outcome = "over quota"
	// Refused means that the server was not reached, or promised that it stored nothing.
	Refused Outcome = "refused"
	// Unknown means that a write may take effect, now or later.
	Unknown Outcome = "unknown"
	// Unexpected is an answer that no fault explains, such as 401.
	Unexpected Outcome = "unexpected"
)

// Version is one state of one object.
type Version struct {
	Value    string
	Revision uint64
}

// Contents maps the keys of a shelf to their versions.
type Contents map[string]Version

type Operation struct {
	Client, Replica int
	Shelf           string
	Verb            Verb
	Key             string `json:",omitempty"`
	// Value is what a create or an update stores, and Replaces what an update or a delete expects.
	Value, Replaces string `json:",omitempty"`
	Call, Return    time.Duration
	Outcome         Outcome
	Detail          string `json:",omitempty"`
	// Seen holds the objects in the answer.
	Seen Contents `json:",omitempty"`
	// Revision is that of the list, or of the object in the answer.
	Revision uint64 `json:",omitempty"`
}

type EventType string

const (
	Added    EventType = "ADDED"
	Modified EventType = "MODIFIED"
	Deleted  EventType = "DELETED"
	Bookmark EventType = "BOOKMARK"
)

type Event struct {
	Replica int
	Type    EventType
	Key     string
	Version
	Replaces string
}

// Watch is a list and the events after it, through any number of connections.
type Watch struct {
	Shelf  string
	Start  Contents
	From   uint64
	Events []Event
	// Through is a revision up to which it had ample time to catch up, if there is one.
	Through uint64
}

// Apply changes the contents as the event says.
func (c Contents) Apply(event Event) {
	switch event.Type {
	case Added, Modified:
		c[event.Key] = event.Version
	case Deleted:
		delete(c, event.Key)
	}
}

// Handover is the loss of the replica that ran the controllers.
type Handover struct {
	Fault string
	// Took is the time until another collected garbage, or until waiting was given up.
	Took time.Duration
}

type History struct {
	Duration time.Duration
	Replicas int
	// Limits has each shelf's quota on the number of objects, or 0. Shelves start empty.
	Limits map[string]int
	// Operations end with a list of each shelf, made when all others have returned.
	Operations []Operation
	Watches    []Watch
	Handovers  []Handover
	Faults     []string
}
