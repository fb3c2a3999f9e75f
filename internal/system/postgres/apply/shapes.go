package apply

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// Shapes implements change.ShapeKeeper.
func (t *Target) Shapes(ctx context.Context) (map[change.Name]*change.Shape, error) {
	rows, _ := t.pool.Query(ctx, t.sql("SELECT shape FROM {shapes} WHERE xout = $1"), postgres.Once, t.name)
	stored, err := pgx.CollectRows(rows, pgx.RowTo[*change.Shape])
	if err != nil && postgres.SQLState(err) != postgres.UndefinedTable {
		return nil, fmt.Errorf("read the tables' shapes: %w", err)
	}
	shapes := make(map[change.Name]*change.Shape, len(stored))
	for _, shape := range stored {
		shapes[shape.Table.Name] = shape
	}
	return shapes, nil
}

// Statements implements change.ShapeKeeper.
func (*Target) Statements(dialect change.Dialect, alterations []change.Alteration) []string {
	return postgres.Alter(dialect, alterations)
}

// Reshape implements change.Reshaper.
func (o *owner) Reshape(ctx context.Context, r change.Reshaping) error {
	const ofTable = " WHERE xout = $1 AND source_schema = $2 AND source_table = $3"
	var batch pgx.Batch
	queue := func(sql string, table change.Name, more ...any) {
		if table != (change.Name{}) {
			batch.Queue(o.sql(sql), append([]any{o.name, table.Schema, table.Name}, more...)...)
		}
	}
	for name, shape := range r.Shapes {
		if queue("DELETE FROM {shapes}"+ofTable, name); shape != nil {
			queue("INSERT INTO {shapes} VALUES ($1, $2, $3, $4)", name, shape)
		}
	}
	if heir := r.Heir; heir != nil {
		queue("UPDATE {loads} SET source_schema = $4, source_table = $5, target = $6"+ofTable, r.Unload,
			heir.Source.Name.Schema, heir.Source.Name.Name, postgres.QuoteName(heir.Target.Name))
	}
	queue("WITH gone AS (DELETE FROM {loads}"+ofTable+" RETURNING id) DELETE FROM {chunks} WHERE load IN (SELECT id FROM gone)", r.Unload)
	queue("UPDATE {chunks} SET copied = NULL WHERE load IN (SELECT id FROM {loads}"+ofTable+")", r.Recopy)
	return o.transact(ctx, func(tx pgx.Tx) error {
		for _, statement := range r.Statements {
			_, err := tx.Exec(ctx, "SET LOCAL session_replication_role = replica; "+statement)
			if server, ok := errors.AsType[*pgconn.PgError](err); ok && blamesData(err) {
				return &change.Fault{Change: change.Change{Op: change.DDL}, Code: server.Code, Message: server.Message, Statement: statement}
			} else if err != nil {
				return fmt.Errorf("alter the target: %w", err)
			}
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// Count implements change.Witness. It finds none if a value does not fit.
func (o *owner) Count(ctx context.Context, pair *change.Pair, rows [][]change.Value) (int, error) {
	w, err := loader{o}.begin(ctx)
	if err != nil {
		return 0, err
	}
	defer w.Close()
	err = w.attempt(ctx, []statement{newTable(pair).vacant(rows)})
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.got, nil
	}
	return 0, err
}
