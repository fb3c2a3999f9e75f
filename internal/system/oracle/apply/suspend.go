package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/sqltarget"
	"github.com/pontoon-db/pontoon/internal/system/oracle"
)

// Oracle cannot switch triggers, cascades or identities off for one session. So they are switched
// off for all, and the statement that brings each back is stored first, where a crash cannot lose it.
// Each migration that writes the table stores that statement, and the last to need it runs it.

// due ends a stored statement that its migration is about to forget, so that no other leaves it to that one.
const due = " /* due */"

// A suspension is a statement and its opposite.
type suspension struct{ off, on string }

const (
	triggersQuery    = `SELECT table_owner, table_name, owner, trigger_name, status FROM dba_triggers WHERE base_object_type = 'TABLE'`
	foreignKeysQuery = `SELECT c.owner, c.table_name, c.constraint_name, c.delete_rule, c.status, c.validated, p.owner, p.table_name
FROM dba_constraints c JOIN dba_constraints p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name
WHERE c.constraint_type = 'R'`
	enableKey   = " ENABLE NOVALIDATE CONSTRAINT "
	validateKey = " ENABLE VALIDATE CONSTRAINT "
)

// Ready implements sqltarget.Writer. It switches off what would act a second time, or refuse the source's values.
func (o *owner) Ready(ctx context.Context, pairs []*change.Pair, allForeignKeys bool) (related map[change.Name]bool, err error) {
	mine, theirs, err := o.suspended(ctx)
	if err != nil {
		return nil, err
	}
	stored := func(on string) bool { return theirs[on] || theirs[on+due] || mine[on+due] }
	var list []suspension
	written := map[change.Name]bool{}
	for _, pair := range pairs {
		written[pair.Target.Name] = true
	}
	var table, parent, object change.Name
	var column, onDelete, status, validated string
	related = map[change.Name]bool{}
	err = cmp.Or(
		oracle.Each(ctx, o.db.DB, triggersQuery, nil, []any{&table.Schema, &table.Name, &object.Schema, &object.Name, &status}, func() {
			if alter := "ALTER TRIGGER " + oracle.QuoteName(object); written[table] && !o.db.IsFence(object) && (status == "ENABLED" || stored(alter+" ENABLE")) {
				list = append(list, suspension{alter + " DISABLE", alter + " ENABLE"})
			}
		}),
		oracle.Each(ctx, o.db.DB, `SELECT owner, table_name, column_name, generation_type FROM dba_tab_identity_cols`, nil,
			[]any{&table.Schema, &table.Name, &column, &status}, func() {
				if on := identity(table, column, "ALWAYS", ""); written[table] && (status == "ALWAYS" || stored(on)) {
					list = append(list, suspension{identity(table, column, "BY DEFAULT", ""), on})
				}
			}),
		oracle.Each(ctx, o.db.DB, foreignKeysQuery, nil, []any{&table.Schema, &table.Name, &object.Name, &onDelete, &status, &validated, &parent.Schema, &parent.Name}, func() {
			alter, name := "ALTER TABLE "+oracle.QuoteName(table), oracle.Quote(object.Name)
			switch {
			case status != "ENABLED" && !stored(alter+validateKey+name) && !stored(alter+enableKey+name):
			case !written[table] || !allForeignKeys && (onDelete == "NO ACTION" || !written[parent]):
				related[table], related[parent] = true, true
			case validated == "VALIDATED" || stored(alter+validateKey+name):
				list = append(list, suspension{alter + " DISABLE CONSTRAINT " + name, alter + validateKey + name})
			default:
				list = append(list, suspension{alter + " DISABLE CONSTRAINT " + name, alter + enableKey + name})
			}
		}),
	)
	if err != nil || len(list) == 0 {
		return related, oracle.Explain("list the target's triggers and foreign keys", err)
	}
	tx := o.Begin()
	for _, s := range list {
		tx.Exec(ctx, "DELETE FROM {SUSPENDED} WHERE XOUT = :1 AND RESTORED_BY IN (:2, :3)", o.Name, s.on, s.on+due)
		tx.Exec(ctx, "INSERT INTO {SUSPENDED} (XOUT, RESTORED_BY) VALUES (:1, :2)", o.Name, s.on)
	}
	err = o.Commit(ctx, tx)
	for i := 0; i < len(list) && err == nil; i++ {
		err = o.define(ctx, list[i].off)
	}
	return related, err
}

// suspended returns the stored statements of this migration, and of all others.
func (o *owner) suspended(ctx context.Context) (mine, theirs map[string]bool, err error) {
	mine, theirs = map[string]bool{}, map[string]bool{}
	var on string
	if err := o.Each(ctx, "SELECT RESTORED_BY FROM {SUSPENDED} WHERE XOUT = :1", []any{&on}, func() { mine[on] = true }); err != nil {
		return nil, nil, oracle.Explain("list what is switched off", err)
	}
	return mine, theirs, o.EachNeighbour(ctx, "SELECT XOUT, RESTORED_BY FROM {SUSPENDED}", nil, []any{&on}, func(sqltarget.Neighbour) { theirs[on] = true })
}

func identity(table change.Name, column, generation, options string) string {
	return "ALTER TABLE " + oracle.QuoteName(table) + " MODIFY (" + oracle.Quote(column) + " GENERATED " + generation + " AS IDENTITY" + options + ")"
}

func (o *owner) define(ctx context.Context, statement string) error {
	_, err := o.db.DB.ExecContext(ctx, statement)
	const orphans = 2298
	switch oracle.Code(err) {
	case 1031, missingTable:
		return change.Refuse("grant the target's user ALTER on the object (ALTER ANY TRIGGER for a trigger), and run again", "the target refuses %s", statement)
	case orphans:
		return change.Refuse("remove the rows that have no parent, and run again", "the target refuses %s", statement)
	}
	return oracle.Explain(statement, err)
}

// HandOver implements change.Custodian. Foreign keys hold for new rows at once, and AddForeignKeys proves the old ones.
func (o *owner) HandOver(ctx context.Context) error {
	return o.restore(ctx, func(on string) (string, bool) {
		return strings.Replace(on, validateKey, enableKey, 1), !strings.Contains(on, validateKey)
	})
}

// restore runs what choose makes of each stored statement, unless that is empty or another migration still needs the thing off.
// It forgets the statement if that completes it.
func (o *owner) restore(ctx context.Context, choose func(on string) (statement string, complete bool)) error {
	mine, _, err := o.suspended(ctx)
	if err != nil || len(mine) == 0 {
		return err
	}
	tx := o.Begin()
	for on := range mine {
		if _, complete := choose(on); complete && !strings.HasSuffix(on, due) {
			tx.Exec(ctx, "UPDATE {SUSPENDED} SET RESTORED_BY = :1 WHERE XOUT = :2 AND RESTORED_BY = :3", on+due, o.Name, on)
		}
	}
	if err := o.Commit(ctx, tx); err != nil {
		return err
	}
	// Each marks before it looks, so of two that leave at once, at least one sees the other's mark.
	mine, theirs, err := o.suspended(ctx)
	if err != nil {
		return err
	}
	for _, stored := range slices.Sorted(maps.Keys(mine)) {
		on := strings.TrimSuffix(stored, due)
		statement, complete := choose(on)
		if statement != "" && !theirs[on] {
			err = o.define(ctx, statement)
		}
		if err == nil && complete {
			err = o.forget(ctx, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *owner) forget(ctx context.Context, on string) error {
	tx := o.Begin()
	tx.Exec(ctx, "DELETE FROM {SUSPENDED} WHERE XOUT = :1 AND RESTORED_BY = :2", o.Name, on)
	return o.Commit(ctx, tx)
}
