package apply

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/sqltarget"
	"github.com/pontoon-db/pontoon/internal/system/oracle"
)

// A columnSet is a key of a table, in any order.
type columnSet struct {
	table   change.Name
	columns string
}

func keyOf(table change.Name, columns []string) columnSet {
	return columnSet{table, quoteAll(slices.Sorted(slices.Values(columns)))}
}

func referredKeys(tables []*change.Table) map[columnSet]bool {
	missing, referred := map[change.Name]bool{}, map[columnSet]bool{}
	for _, table := range tables {
		missing[table.Name] = true
	}
	for _, table := range tables {
		for _, c := range table.Constraints {
			if c.Kind == change.ForeignKey && missing[c.References] {
				referred[keyOf(c.References, c.ReferencedColumns)] = false
			}
		}
	}
	return referred
}

// constraint begins one. Its name must be the only one in its schema, and the source's need not be.
func constraint(table *change.Table, name string) string {
	if !strings.HasPrefix(name, table.Name.Name+"_") {
		name = fmt.Sprintf("%.28s_%08X", name, crc32.ChecksumIEEE([]byte(table.Name.Name+" "+name)))
	}
	return "CONSTRAINT " + oracle.Quote(name) + " "
}

const deferred = " DEFERRABLE INITIALLY DEFERRED"

func deferral(c change.Constraint) string {
	if c.Deferrable {
		return deferred
	}
	return ""
}

func (d *definer) addConstraint(stage sqltarget.Stage, table *change.Table, name, definition string) {
	d.add(stage, table.Name, "ALTER TABLE "+oracle.QuoteName(table.Name)+" ADD "+constraint(table, name)+definition)
}

func (d *definer) unique(table *change.Table, c change.Constraint) {
	d.addConstraint(sqltarget.Indexes, table, c.Name, "UNIQUE "+quoteAll(c.Columns)+deferral(c))
	d.referred[keyOf(table.Name, c.Columns)] = true
}

// lacksConstraint knows that a foreign key needs a constraint to refer to: for Oracle, a unique index is not enough.
func (d *definer) lacksConstraint(table change.Name, columns []string) bool {
	constrained, referred := d.referred[keyOf(table, columns)]
	return referred && !constrained
}

func (d *definer) foreignKey(table *change.Table, c change.Constraint) {
	if c.NotValid || d.lacksConstraint(c.References, c.ReferencedColumns) {
		d.leaveOut(table, "constraint", c.Name)
		return
	}
	kept := ""
	for _, action := range []string{"ON DELETE CASCADE", "ON DELETE SET NULL"} {
		if strings.Contains(c.Actions, action) && !strings.Contains(c.Actions, "(") {
			kept = " " + action
		}
	}
	if lost := strings.Replace(" "+c.Actions, kept, "", 1); strings.Contains(lost, "CASCADE") || strings.Contains(lost, "SET") {
		d.report(change.Warning, table, "", "do that with a trigger after cutover", "the foreign key %s is created without %s", c.Name, strings.TrimSpace(lost))
	}
	// It stays in force, and a source checks its own only once a statement has ended.
	d.addConstraint(sqltarget.ForeignKeys, table, c.Name,
		"FOREIGN KEY "+quoteAll(c.Columns)+" REFERENCES "+oracle.QuoteName(c.References)+" "+quoteAll(c.ReferencedColumns)+kept+deferred)
}

// canBeUnique knows that Oracle takes rows for duplicates whose keys are equal, and NULL in part.
func canBeUnique(table *change.Table, columns []string, nulls change.Nulls) bool {
	return len(columns) == 1 || nulls != change.NullsDistinct ||
		!slices.ContainsFunc(columns, func(name string) bool { return !table.Columns[table.ColumnIndex(name)].NotNull })
}

func (d *definer) index(table *change.Table, index change.Index, indexed map[string]bool) {
	var names, keys []string
	for _, key := range index.Keys {
		name, descending := sqltarget.PlainKey(key)
		if name == "" || table.Columns[table.ColumnIndex(name)].Type.LOB {
			break
		}
		if names, keys = append(names, name), append(keys, oracle.Quote(name)); descending {
			keys[len(keys)-1] += " DESC"
		}
	}
	if len(keys) < len(index.Keys) || index.Where != nil || index.Method != "" || index.Unique && !canBeUnique(table, names, index.Nulls) {
		d.leaveOut(table, "index", index.Name)
		return
	}
	if index.Unique && d.lacksConstraint(table.Name, names) {
		d.unique(table, change.Constraint{Name: index.Name, Columns: names})
		indexed[quoteAll(names)] = true
		return
	}
	list := "(" + strings.Join(keys, ", ") + ")"
	if indexed[list] {
		return
	}
	indexed[list] = true
	create := "CREATE INDEX "
	if index.Unique {
		create = "CREATE UNIQUE INDEX "
	}
	name := change.Name{Schema: table.Name.Schema, Name: index.Name}
	d.add(sqltarget.Indexes, table.Name, create+oracle.QuoteName(name)+" ON "+oracle.QuoteName(table.Name)+" "+list)
}
