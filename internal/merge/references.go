package merge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// CodeOrphan marks an incident at a change that would break one of the publisher's foreign keys.
const CodeOrphan = "23503"

const codeDuplicate = "23505"

// references checks the publisher's foreign keys and deferrable unique constraints, which are inert for a sink.
// One node may delete a row while another refers to it.
type references struct {
	byTable  map[change.Name][]*reference
	suspects map[*reference][]suspect
	// yielding has, by Seq, the kinds of clash of the changes that failed the latest commit, and give way without an incident.
	yielding map[uint32]string
}

// A reference is a foreign key or, without a parent, a unique constraint. The key of each of its tables is its columns there.
type reference struct {
	name          string
	child, parent *table
	acts          bool // it deletes or changes the children of a parent that goes
	nullsEqual    bool // NULL is a value like any other
}

// A suspect is a value that a step has begun to refer to, or has taken away.
type suspect struct {
	value  []change.Value
	source *change.Table
	seq    uint32
	yields bool
}

// referencesOf lists the publisher's foreign keys under each of their tables.
func referencesOf(job *Job) map[change.Name][]*reference {
	byTable := map[change.Name][]*reference{}
	by := func(t *change.Table, names []string) *table {
		var key []int
		for _, name := range names {
			key = append(key, t.ColumnIndex(name))
		}
		return own(t, key)
	}
	for _, child := range job.Tables {
		for _, c := range child.Constraints {
			if c.Deferrable && (c.Kind == change.Unique || c.Kind == change.PrimaryKey) {
				byTable[child.Name] = append(byTable[child.Name], &reference{name: c.Name, child: by(child, c.Columns), nullsEqual: c.Nulls == change.NullsEqual})
			}
			if c.Kind != change.ForeignKey || job.table(c.References) == nil {
				continue
			}
			acts := strings.Contains(c.Actions, "CASCADE") || strings.Contains(c.Actions, "SET ")
			ref := &reference{name: c.Name, child: by(child, c.Columns), parent: by(job.table(c.References), c.ReferencedColumns), acts: acts}
			for _, name := range slices.Compact([]change.Name{child.Name, c.References}) {
				byTable[name] = append(byTable[name], ref)
			}
		}
	}
	return byTable
}

func (r *references) suspect(st *step, yields bool) {
	for _, ref := range r.byTable[st.name] {
		add := func(end *table, has, lacks row) {
			if value := st.valueOf(ref, end, has); end.name == st.name && value != nil && !slices.EqualFunc(value, st.valueOf(ref, end, lacks), change.Value.Equal) {
				r.suspects[ref] = append(r.suspects[ref], suspect{value, st.Source, st.seq, yields})
			}
		}
		if add(ref.child, st.after, st.before); ref.parent != nil {
			add(ref.parent, st.before, st.after)
		}
	}
}

// valueOf returns what a row has in the columns of a reference's end, or nil if that refers to nothing.
func (t *table) valueOf(ref *reference, end *table, r row) (value []change.Value) {
	for _, c := range end.key {
		place := t.place(c.Name)
		if r == nil || place < 0 || r[place].Kind == change.Absent || r[place].Kind == change.Null && !ref.nullsEqual {
			return nil
		}
		value = append(value, r[place])
	}
	return value
}

// acquit keeps only the suspects that are referred to and missing, or taken twice. A later window of the transaction may yet mend them.
func (r *references) acquit(ctx context.Context, holder change.Holder) (err error) {
	keep := func(suspects []suspect, in *table, by finder, found bool) (kept []suspect) {
		keys := make([]row, len(suspects))
		for i, s := range suspects {
			keys[i] = in.keyed(s.value)
		}
		var held []row
		if err == nil {
			held, err = in.find(ctx, by, keys)
		}
		for i := range held {
			if held[i] != nil == found {
				kept = append(kept, suspects[i])
			}
		}
		return kept
	}
	for ref, suspects := range r.suspects {
		if ref.parent == nil {
			r.suspects[ref] = keep(suspects, ref.child, holder.(change.Doubler).Doubles, true)
		} else {
			r.suspects[ref] = keep(keep(suspects, ref.parent, holder.Hold, false), ref.child, holder.Hold, true)
		}
	}
	return err
}

// conclude ends a transaction, and returns the fault of its first change that leaves an orphan or a duplicate.
func (r *references) conclude() (fault *change.Fault) {
	defer clear(r.suspects)
	r.yielding = map[uint32]string{}
	for ref, suspects := range r.suspects {
		kind, broken := ref.breach()
		for _, s := range suspects {
			if s.yields {
				r.yielding[s.seq] = kind
			}
			if fault == nil || s.seq < fault.Change.Seq {
				fault = blame(broken, s.source, s.seq, 0)
			}
		}
	}
	return fault
}

func (ref *reference) breach() (kind string, fault *change.Fault) {
	if ref.parent == nil {
		return kindUnique, &change.Fault{Code: codeDuplicate, Constraint: ref.name, Message: fmt.Sprintf("two rows of %s would have one unique value", ref.child.name)}
	}
	return kindForeignKey, &change.Fault{
		Code: CodeOrphan, Constraint: ref.name, Message: fmt.Sprintf("a row of %s would refer to one that %s lacks", ref.child.name, ref.parent.name),
	}
}
