package change

// A Name is a table's, sequence's or type's name as its catalog stores it, unquoted.
type Name struct{ Schema, Name string }

func (n Name) String() string { return n.Schema + "." + n.Name }

// A Table describes a table. Once handed on it is never modified: DDL yields a new one.
type Table struct {
	Name    Name
	Columns []Column
	// Key lists the columns that identify a row: they are unique, enforced at
	// all times and never NULL. It is nil for a keyless table.
	Key []int
	// KeysCollide says that the source lets unique values collide inside a transaction.
	KeysCollide bool
	// Reactive says that triggers or rules act even on replicated changes.
	Reactive bool

	Constraints  []Constraint
	Indexes      []Index
	Partitioning *Partitioning // partitions are part of their table, not tables of their own
	Inherits     []Name        // a table's rows never include those of its heirs
	Comment      string
	Rows, Bytes  int64 // estimates; 0 if unknown

	// Share is set on a pair's Target that other migrations write too. Whatever reads or empties it keeps to those rows.
	Share *Share `json:"-"`
	// Present is the table as it is now, if this is an earlier version.
	Present *Table `json:"-"`
}

// ColumnIndex returns the place of the column with exactly this name, or -1.
func (t *Table) ColumnIndex(name string) int {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return i
		}
	}
	return -1
}

// ColumnNames returns the names of the columns at these places.
func (t *Table) ColumnNames(places []int) (names []string) {
	for _, c := range places {
		names = append(names, t.Columns[c].Name)
	}
	return names
}

// A Column describes a column.
type Column struct {
	Name      string
	Type      Type
	NotNull   bool
	Default   Expr
	Generated Expr // computed from other columns, so never read or written
	Identity  Identity
	Sequence  Name   // behind an identity column
	Collation string // in the catalog's dialect; empty for the default
	Comment   string
	Stored    int  // its place in a stored row, from 1; 0 unless the source needs and knows that
	Ignored   bool // DDL added it, and the operator does without it
}

// Identity says whether a column numbers its rows itself.
type Identity uint8

// The kinds of identity column.
const (
	NoIdentity Identity = iota
	IdentityByDefault
	IdentityAlways
)

// An Expr is SQL with its names set apart, so that they can be mapped.
type Expr []Term

// A Term is a piece of an Expr. One field is set.
type Term struct {
	SQL     string // in the catalog's dialect
	Column  string
	NextVal Name // draws from this sequence
}

// ConstraintKind says what a Constraint demands.
type ConstraintKind uint8

// The kinds of constraint.
const (
	PrimaryKey ConstraintKind = iota + 1
	Unique
	Check
	ForeignKey
	Exclusion
)

// Nulls says when rows with NULL in a unique key are duplicates.
type Nulls uint8

// The rules for NULL in a unique key.
const (
	NullsDistinct    Nulls = iota // never
	NullsEqual                    // whenever the other columns are equal
	NullsEqualInPart              // likewise, unless every column is NULL
)

// A Constraint describes a constraint that its database enforces on new rows.
type Constraint struct {
	Name              string
	Kind              ConstraintKind
	Columns           []string
	Include           []string // further columns that its index stores
	Nulls             Nulls
	Condition         Expr // of a Check; the whole definition of an Exclusion
	References        Name
	ReferencedColumns []string
	Actions           string // such as ON DELETE CASCADE, or a Check's NO INHERIT
	Deferrable        bool
	Deferred          bool
	NotValid          bool // older rows may break it
}

// An Index describes an index that belongs to no constraint.
type Index struct {
	Name    string
	Unique  bool
	Nulls   Nulls
	Method  string // empty for a B-tree
	Keys    []Expr // each with its order and options
	Include []string
	Options string // storage parameters, in the catalog's dialect
	Where   Expr
	Classes map[int]OperatorClass `json:",omitempty"` // by place, of a unique index's keys that do not have their type's default
}

// An OperatorClass holds operators in the catalog's dialect. Less or Greater is empty if it would name another class's order.
type OperatorClass struct {
	Less, Equal, Greater string
	Operand              string // their type, unless they take many
}
