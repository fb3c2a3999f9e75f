package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// The stages of a definition, in their order.
const (
	stageTables      = "tables"
	stageIndexes     = "indexes"
	stageStatistics  = "statistics"
	stageKeys        = "keys"
	stageForeignKeys = "foreign keys"
)

// perTransaction keeps the work on thousands of tables within the server's lock table.
const perTransaction = 300

// schema stores every statement before it runs any, and deletes each in the
// transaction that runs it. So a crash neither loses nor repeats one.
type schema struct{ *owner }

// Schema implements change.Owner.
func (o *owner) Schema() change.Schema { return schema{o} }

type step struct {
	ID          int64
	Target, SQL string
	Bytes       int64 // of the table
}

// Create implements change.Schema.
func (s schema) Create(ctx context.Context, missing *change.Catalog) error {
	left, err := s.steps(ctx, stageTables)
	if err != nil {
		return err
	}
	if len(left) > 0 {
		// What is missing was judged from a half-made target.
		if err := s.carryOutAll(ctx, left); err != nil {
			return err
		}
		return errors.New("an interrupted creation of tables is now complete, and the plan must be made again")
	}
	definition := postgres.Define(missing)
	if len(definition.Tables) == 0 {
		return nil
	}
	created, analyses := make([]string, len(missing.Tables)), make([]postgres.Statement, len(missing.Tables))
	for i, table := range missing.Tables {
		created[i] = postgres.QuoteName(table.Name)
		analyses[i] = postgres.Statement{Table: table.Name, SQL: "ANALYZE " + created[i]}
	}
	err = s.transact(ctx, func(tx pgx.Tx) error {
		// A table that was dropped and is made again starts afresh.
		var batch pgx.Batch
		batch.Queue(s.sql("DELETE FROM {deferred} WHERE xout = $1 AND target IN (SELECT unnest($2::text[]))"), s.name, created)
		batch.Queue(s.sql(`WITH gone AS (DELETE FROM {loads} WHERE xout = $1 AND target IN (SELECT unnest($2::text[])) RETURNING id)
			DELETE FROM {chunks} WHERE load IN (SELECT id FROM gone)`), s.name, created)
		s.store(&batch, stageIndexes, definition.Indexes, nil)
		s.store(&batch, stageStatistics, analyses, nil)
		s.store(&batch, stageKeys, definition.Keys, nil)
		s.store(&batch, stageForeignKeys, definition.ForeignKeys, nil)
		s.store(&batch, stageTables, definition.Tables, &left)
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		// A small schema is thus made whole or not at all.
		first := left[:min(len(left), perTransaction)]
		left = left[len(first):]
		return s.carryOut(ctx, tx, first)
	})
	if err != nil {
		return err
	}
	return s.carryOutAll(ctx, left)
}

func (s schema) store(batch *pgx.Batch, stage string, statements []postgres.Statement, stored *[]step) {
	targets, texts := make([]string, len(statements)), make([]string, len(statements))
	for i, statement := range statements {
		targets[i], texts[i] = postgres.QuoteName(statement.Table), statement.SQL
	}
	query := batch.Queue(s.sql(`INSERT INTO {deferred} (xout, stage, target, statement)
		SELECT $1, $2, unnest($3::text[]), unnest($4::text[]) RETURNING id, target, statement, 0`), s.name, stage, targets, texts)
	if stored != nil {
		query.Query(func(rows pgx.Rows) (err error) {
			*stored, err = pgx.CollectRows(rows, pgx.RowToStructByPos[step])
			return err
		})
	}
}

func (s schema) steps(ctx context.Context, stage string) ([]step, error) {
	rows, _ := s.pool.Query(ctx, s.sql(`SELECT id, target, statement, CASE $2 WHEN $4 THEN pg_relation_size(to_regclass(target))
			+ (SELECT coalesce(sum(pg_relation_size(relid)), 0)::bigint FROM pg_partition_tree(to_regclass(target))) ELSE 0 END FROM {deferred}
		WHERE xout = $1 AND stage = $2 AND CASE WHEN $3 THEN true ELSE to_regclass(target) IS NOT NULL END ORDER BY id`), s.name, stage, stage == stageTables, stageIndexes)
	steps, err := pgx.CollectRows(rows, pgx.RowToStructByPos[step])
	if err != nil {
		return nil, fmt.Errorf("list the %s to create: %w", stage, err)
	}
	return steps, nil
}

func (s schema) carryOutAll(ctx context.Context, steps []step) error {
	for part := range slices.Chunk(steps, perTransaction) {
		if err := s.transact(ctx, func(tx pgx.Tx) error { return s.carryOut(ctx, tx, part) }); err != nil {
			return err
		}
	}
	return nil
}

func (s schema) carryOut(ctx context.Context, tx pgx.Tx, steps []step) error {
	// Functions may be defined ahead of the tables that their bodies name.
	_, err := tx.Exec(ctx, "SET LOCAL check_function_bodies = off; "+useMemory(mostMemory))
	if err != nil {
		return err
	}
	ids := make([]int64, len(steps))
	for i, step := range steps {
		ids[i] = step.ID
		if _, err := tx.Exec(ctx, step.SQL); err != nil {
			return s.explain(step, err)
		}
	}
	_, err = tx.Exec(ctx, s.sql("DELETE FROM {deferred} WHERE id = ANY ($1)"), ids)
	return err
}

// explain quotes only the classes of error that hold no row data.
func (s schema) explain(failed step, err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !blamesData(err) {
		return fmt.Errorf("define %s: %w", failed.Target, err)
	}
	cause := "SQLSTATE " + server.Code
	if class := server.Code[:2]; class == "42" || class == "0A" || class == "3F" || class == "23" {
		cause = server.Message
	}
	return change.Refuse(s.sql(fmt.Sprintf("mend the target or its rows and run again; the statement, if it is kept as id %d in {deferred}, can be edited or deleted there", failed.ID)),
		"the target refuses %.300s (%s)", failed.SQL, cause)
}

// Deferred reports whether any definition is still to be created.
func (s schema) Deferred(ctx context.Context) (left bool, err error) {
	err = s.pool.QueryRow(ctx, s.sql("SELECT EXISTS (SELECT FROM {deferred} WHERE xout = $1)"), postgres.Once, s.name).Scan(&left)
	return left, err
}

// AddForeignKeys implements change.Schema. Each locks two tables, so several at once could deadlock.
func (s schema) AddForeignKeys(ctx context.Context) error {
	return s.carryOutEach(ctx, stageForeignKeys)
}

func (s schema) carryOutEach(ctx context.Context, stage string) error {
	steps, err := s.steps(ctx, stage)
	for i := 0; err == nil && i < len(steps); i++ {
		err = s.carryOutAll(ctx, steps[i:i+1])
	}
	return err
}

// SetSequences implements change.Schema. It moves none backwards, so that
// repeating it is harmless once the application draws from them.
func (s schema) SetSequences(ctx context.Context, sequences []change.Sequence) error {
	return setSequences(ctx, s.transact, sequences)
}

// SetSequences is that of change.Schema, for when nothing else is to be written.
func (t *Target) SetSequences(ctx context.Context, sequences []change.Sequence) error {
	return setSequences(ctx, func(ctx context.Context, work func(pgx.Tx) error) error { return pgx.BeginFunc(ctx, t.pool, work) }, sequences)
}

func setSequences(ctx context.Context, transact func(context.Context, func(pgx.Tx) error) error, sequences []change.Sequence) error {
	for some := range slices.Chunk(sequences, perTransaction) {
		if err := setTogether(ctx, transact, some); err != nil {
			return err
		}
	}
	return nil
}

func setTogether(ctx context.Context, transact func(context.Context, func(pgx.Tx) error) error, sequences []change.Sequence) error {
	names, lasts, used := make([]string, len(sequences)), make([]int64, len(sequences)), make([]bool, len(sequences))
	for i, sequence := range sequences {
		names[i], lasts[i], used[i] = postgres.QuoteName(sequence.Name), sequence.Last, sequence.Used
	}
	err := transact(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SELECT setval(s.seqrelid, u.last, u.used)
			FROM unnest($1::text[]::regclass[], $2::bigint[], $3::boolean[]) u (id, last, used) JOIN pg_sequence s ON s.seqrelid = u.id
			WHERE s.seqcycle OR ((u.last::numeric - pg_sequence_last_value(s.seqrelid)) * s.seqincrement > 0) IS NOT FALSE`, names, lasts, used)
		return err
	})
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && blamesData(err) {
		return change.Refuse("alter the target's sequence, or grant UPDATE on it, and run again", "the target refuses to set a sequence (%s)", server.Message)
	}
	return err
}
