package change

import (
	"context"
	"maps"
	"slices"
)

// A Target is what a migration writes to. Its own methods change nothing.
type Target interface {
	// Identity is the same for one target whatever its address, and holds no secret.
	Identity(ctx context.Context) (string, error)
	// Catalog describes the tables that chosen accepts, and all sequences and prerequisites.
	Catalog(ctx context.Context, chosen func(Name) bool) (*Catalog, error)
	Naming() Naming
	// Check reports missing rights, and tables that hold rows which a load did not write.
	Check(ctx context.Context, existing []*Pair, loading bool) ([]Finding, error)
	// Script returns the statements that create what is missing, and reports what they leave out.
	Script(missing *Catalog) (Script, []Finding)
	// Own makes the claimant the only writer, and so ends the work of any earlier one.
	Own(ctx context.Context, claim Claim) (Owner, error)
	Close() error
}

// An Owner is the right to write a target. Once another has taken over, all its writes fail.
type Owner interface {
	Schema() Schema
	Loader() Loader
	// Slots returns the stored slots, which are none before the first SetSlots.
	Slots() Slots
	// SetSlots replaces the stored slots.
	SetSlots(ctx context.Context, slots Slots) error
	// Sink opens a writer whose commits move the named slots, which may be none.
	Sink(ctx context.Context, pairs []*Pair, slots []string) (Sink, error)
	Close() error
}

// Slots is what a target remembers of its parallel writers.
type Slots struct {
	Positions map[string]Position
	Routing   string // which slot wrote what; only the stream job reads it
}

// Least returns the position that every slot has reached.
func (s Slots) Least() Position {
	if len(s.Positions) == 0 {
		return ""
	}
	return slices.Min(slices.Collect(maps.Values(s.Positions)))
}

// A Sink writes changes, and the position that they lead to, atomically.
type Sink interface {
	// Prepare does the work that needs no target, and may be called while an
	// earlier window is being written. The changes are rows and truncates of
	// the pairs' Source tables, between their Begins and Commits.
	Prepare(window []Change) Write
	// Commit makes what was written durable, and moves every slot that is behind to at.
	// If the target refuses that for its data, it returns a *Fault, and the caller rolls back.
	Commit(ctx context.Context, at *Event) error
	Rollback(ctx context.Context) error
	Close() error
}

// A Write adds a window to the sink's open transaction. If one change is at
// fault it returns a *Fault. If that holds the whole change, exactly those before
// it are written, and the caller may go on after it. Otherwise the caller rolls back.
// A window of several transactions may also yield ErrCrowded.
type Write func(ctx context.Context) error

// Schema changes a target's definitions. Each method can be repeated after a crash.
type Schema interface {
	// Create makes what is missing, and remembers its indexes and foreign keys for later.
	Create(ctx context.Context, missing *Catalog) error
	BuildIndexes(ctx context.Context, parallel int) error
	AddForeignKeys(ctx context.Context) error
	// SetSequences moves the named sequences, so that each goes on from its Last.
	SetSequences(ctx context.Context, sequences []Sequence) error
}
