package apply

import (
	"context"
	"fmt"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/sqltarget"
	"github.com/pontoon-db/pontoon/internal/system/oracle"
)

// A definer writes the DDL for tables that have their target names.
type definer struct {
	steps    []sqltarget.Step
	findings []change.Finding
	// referred has the keys of missing tables that foreign keys refer to, and whether each has got a constraint.
	referred map[columnSet]bool
}

func define(missing *change.Catalog) *definer {
	d := &definer{referred: referredKeys(missing.Tables)}
	for _, sequence := range missing.Sequences { // first, since defaults draw from them
		d.add(sqltarget.Tables, sequence.Name, createSequence(sequence))
	}
	for _, table := range missing.Tables {
		d.table(table)
	}
	for _, table := range missing.Tables {
		for _, c := range table.Constraints {
			if c.Kind == change.ForeignKey {
				d.foreignKey(table, c)
			}
		}
	}
	return d
}

// Script implements change.Target.
func (*Target) Script(missing *change.Catalog) (change.Script, []change.Finding) {
	d := define(missing)
	return sqltarget.Review(d.steps), d.findings
}

// Foresee implements change.Foreseer.
func (*Target) Foresee(_ context.Context, missing *change.Catalog) error {
	for _, table := range missing.Tables {
		table.Columns = new(definer).columns(table)
	}
	return nil
}

func (d *definer) add(stage sqltarget.Stage, object change.Name, sql string) {
	d.steps = append(d.steps, sqltarget.Step{Stage: stage, Table: oracle.QuoteName(object), SQL: sql})
}

func (d *definer) report(severity change.Severity, table *change.Table, column, remedy, format string, args ...any) {
	d.findings = append(d.findings, change.Finding{Severity: severity, Object: table.Name, Column: column, Text: fmt.Sprintf(format, args...), Remedy: remedy})
}

func (d *definer) leaveOut(table *change.Table, kind, name string) {
	d.report(change.Warning, table, "", "create one like it in the target", "the %s %s is not created", kind, name)
}

func createSequence(s change.Sequence) string {
	statement := fmt.Sprintf("CREATE SEQUENCE %s START WITH %d INCREMENT BY %d MINVALUE %d MAXVALUE %d", oracle.QuoteName(s.Name), s.Start, s.Increment, s.Min, s.Max)
	if s.Cycle {
		statement += " CYCLE NOCACHE"
	}
	return statement
}

func (d *definer) table(missing *change.Table) {
	if missing.Name.Schema == "PUBLIC" {
		d.report(change.Problem, missing, "", "name a user's schema with `to`, as in app.*", "Oracle has no schema PUBLIC to create it in")
	}
	table := *missing
	table.Columns = d.columns(missing)
	var parts []string
	for _, column := range table.Columns {
		parts = append(parts, d.column(&table, column))
	}
	for _, c := range table.Constraints {
		switch {
		case c.Kind == change.PrimaryKey:
			parts = append(parts, constraint(&table, c.Name)+"PRIMARY KEY "+quoteAll(c.Columns)+deferral(c))
			d.referred[keyOf(table.Name, c.Columns)] = true
		case c.Kind == change.Unique && canBeUnique(&table, c.Columns, c.Nulls):
			d.unique(&table, c)
		case c.Kind != change.ForeignKey:
			d.leaveOut(&table, "constraint", c.Name)
		}
	}
	// Oracle takes one index for a list of keys, and that must be the unique one.
	indexed := map[string]bool{}
	for _, unique := range []bool{true, false} {
		for _, index := range table.Indexes {
			if index.Unique == unique {
				d.index(&table, index, indexed)
			}
		}
	}
	if table.Partitioning != nil || table.Inherits != nil {
		d.report(change.Warning, missing, "", "", "it is created as a plain table, without partitions or a parent")
	}
	d.add(sqltarget.Tables, table.Name, "CREATE TABLE "+oracle.QuoteName(table.Name)+" (\n    "+strings.Join(parts, ",\n    ")+"\n)")
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = oracle.Quote(name)
	}
	return "(" + strings.Join(quoted, ", ") + ")"
}
