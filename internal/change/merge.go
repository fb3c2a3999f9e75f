package change

import (
	"context"
	"time"
)

// Every node of a merge needs the abilities in this file, unless one says otherwise.

// MergeSchema holds, at a publisher, what its subscribers share.
const MergeSchema = "pontoon_merge"

// An Attributor is a Capture that logs whole rows, and knows who wrote each and when.
type Attributor interface {
	// Attribute makes later streams give every row an Event. Its Time is that of the write, and its Text the
	// Claim.Source under which pontoon wrote the row, or "" if pontoon did not. The caller takes the Event off again.
	Attribute()
	// Confirmed returns the latest position that it has been told the target holds, or "" if it is not installed.
	Confirmed(ctx context.Context) (Position, error)
}

// Backfill is the origin of an update that no one has made. It tells, from NULL, what a row holds in columns that were just added.
const Backfill = "backfill"

// A Holder is a Sink that can read within its transaction.
type Holder interface {
	// Hold locks the target's rows that have the Key of one of these source rows, until the transaction ends. For each it
	// returns one such row, with a value for every carried column at its place in Target, or nil. The pair may be any,
	// and its Key need not be unique. A key that holds NULL, or that does not fit, finds nothing.
	Hold(ctx context.Context, pair *Pair, keys [][]Value) ([][]Value, error)
	// Look is Hold without the locks: it reads what is committed, and waits for no writer.
	Look(ctx context.Context, pair *Pair, keys [][]Value) ([][]Value, error)
}

// A Doubler is a Holder that lets duplicates past a deferrable unique constraint. Only a system that has such constraints needs it.
type Doubler interface {
	// Doubles is Look, but finds a row only where several have the key, in which NULL equals NULL.
	Doubles(ctx context.Context, pair *Pair, keys [][]Value) ([][]Value, error)
}

// A Warden is a Target that keeps watch, by triggers, over what others than pontoon write to it.
type Warden interface {
	// Ward brings the migration's triggers in line with these wards. With none it removes them.
	Ward(ctx context.Context, wards []Ward) error
	// Expire records that the migration needs no time before its horizon. If that is news, it deletes from
	// these clocks the times that no migration with a Clock needs, but waits for none that is locked.
	Expire(ctx context.Context, clocks []*Table, horizon time.Time) error
}

// A Ward is the watch over one table.
type Ward struct {
	Table *Table
	// Owner, if set, is the column that names each row's node. Writes to the rows of Node are refused or, if Only, to all others.
	Owner, Node string
	Only        bool
	// Clock, if set, is a table with the columns of Table's key and then a time, which tells when each
	// row was last written. It is created if it is missing, and lasts while any migration wards by it.
	Clock *Table
}

// Objection returns the message with which a write is refused.
func (w Ward) Objection() string {
	switch {
	case w.Owner == "":
		return "pontoon: this subscriber takes no writes to the table until its copy is complete"
	case w.Only:
		return "pontoon: this node may write only rows whose " + w.Owner + " is " + w.Node
	}
	return "pontoon: rows whose " + w.Owner + " is " + w.Node + " are written only at that node"
}

// A Divider is a Target that shares out its sequences' numbers among subscribers. Only a publisher with a sequence that does not Trail needs it.
type Divider interface {
	// Allotted returns the ranges that a subscriber of this name was ever given, each sequence's in order.
	Allotted(ctx context.Context, subscriber string) (map[Name][]Range, error)
	// Allot gives it the first of RangeShare parts of what lies within a range, above all that anyone was ever given.
	Allot(ctx context.Context, subscriber string, sequence Name, within Range) (Range, error)
}

// RangeShare keeps ranges from running out, however many subscribers come.
const RangeShare = 64

// A Range is a sequence's numbers from First to Last.
type Range struct{ First, Last int64 }
