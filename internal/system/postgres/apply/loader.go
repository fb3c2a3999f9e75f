package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/narrow"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

type loader struct{ *owner }

// Loader implements change.Owner.
func (o *owner) Loader() change.Loader { return loader{o} }

// Tables implements change.Loader.
func (l loader) Tables(ctx context.Context) (map[change.Name]change.TableLoad, error) {
	var name change.Name
	var load change.TableLoad
	tables := map[change.Name]change.TableLoad{}
	rows, _ := l.pool.Query(ctx, l.sql(`SELECT l.source_schema, l.source_table, l.point, l.parked,
			array_agg(c.chunk) FILTER (WHERE c.copied IS NOT NULL), count(*) - count(c.copied), coalesce(sum(c.copied), 0)::bigint
		FROM {loads} l JOIN {chunks} c ON c.load = l.id WHERE l.xout = $1 GROUP BY l.id`), l.name)
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Name, &load.Point, &load.Parked, &load.Done, &load.Pending, &load.Rows}, func() error {
		tables[name] = load
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the state of the load: %w", err)
	}
	return tables, nil
}

// Keep implements change.Loader.
func (l loader) Keep(ctx context.Context, pairs []*change.Pair) error {
	schemas, tables := make([]string, len(pairs)), make([]string, len(pairs))
	for i, pair := range pairs {
		schemas[i], tables[i] = pair.Source.Name.Schema, pair.Source.Name.Name
	}
	return l.transact(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, l.sql(`WITH gone AS (DELETE FROM {loads} WHERE xout = $1
				AND (source_schema, source_table, target) NOT IN (SELECT * FROM unnest($2::text[], $3::text[], $4::text[])) RETURNING id)
			DELETE FROM {chunks} WHERE load IN (SELECT id FROM gone)`), l.name, schemas, tables, targetNames(pairs))
		if err != nil {
			return err
		}
		return l.claimRows(ctx, tx.Conn(), pairs)
	})
}

// Start implements change.Loader.
func (l loader) Start(ctx context.Context, pair *change.Pair, point change.Position, chunks []change.Chunk) error {
	w, err := l.begin(ctx)
	if err != nil {
		return err
	}
	defer w.Close()
	source := pair.Source.Name
	tag, err := w.conn.Exec(ctx, l.sql(`DELETE FROM {chunks} WHERE load = (SELECT id FROM {loads} WHERE xout = $1 AND source_schema = $2 AND source_table = $3)`), l.name, source.Schema, source.Name)
	if err != nil {
		return err
	}
	switch full, err := l.holdsRows(ctx, w.conn, pair.Target); {
	case err != nil:
		return err
	case full && tag.RowsAffected() == 0:
		return change.NotEmpty(pair)
	case full:
		if err := w.truncate(ctx, newTable(pair), &change.Change{}); err != nil {
			return fmt.Errorf("empty %s: %w", pair.Target.Name, err)
		}
	}
	_, err = w.conn.Exec(ctx, l.sql(`WITH l AS (INSERT INTO {loads} (xout, source_schema, source_table, target, point) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (xout, source_schema, source_table) DO UPDATE SET target = $4, point = $5, inherited = false RETURNING id)
		INSERT INTO {chunks} (load, chunk) SELECT id, unnest($6::text[]) FROM l`),
		l.name, source.Schema, source.Name, postgres.QuoteName(pair.Target.Name), point, chunks)
	if err != nil {
		return fmt.Errorf("record the chunks of %s: %w", source, err)
	}
	if err := l.claimRows(ctx, w.conn, []*change.Pair{pair}); err != nil {
		return err
	}
	return w.Commit(ctx)
}

// Amend implements change.Loader.
func (l loader) Amend(ctx context.Context) (change.ChunkWriter, error) {
	w, err := l.begin(ctx)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// A chunkWriter is a transaction on one of the owner's idle sessions.
type chunkWriter struct {
	*session
	owner  *owner
	chunk  int64 // 0 unless it has claimed one
	load   int64 // of that chunk
	copied int
}

func (l loader) begin(ctx context.Context) (*chunkWriter, error) {
	w := &chunkWriter{owner: l.owner}
	l.mu.Lock()
	if n := len(l.idle); n > 0 {
		w.session, l.idle = l.idle[n-1], l.idle[:n-1]
	}
	l.mu.Unlock()
	var err error
	if w.session == nil {
		if w.session, err = l.writer(ctx); err != nil {
			return nil, err
		}
	}
	if _, err = w.conn.Exec(ctx, "BEGIN; "+l.tag); err == nil {
		err = l.hold(ctx, w.conn)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Insert implements change.ChunkWriter.
func (w *chunkWriter) Insert(ctx context.Context, pair *change.Pair, inserts []change.Change) error {
	if w.owner.progressOnly {
		w.copied += len(inserts)
		return w.conn.Ping(ctx) // a successor would have ended it
	}
	t := newTable(pair)
	try := func(part []change.Change, at int) error { return w.insert(ctx, t, part, at) }
	for at := 0; at < len(inserts); {
		n := max(run(inserts[at:], false), 1)
		if err := narrow.Write(inserts[at:at+n], at, try); err != nil {
			return err
		}
		at += n
	}
	return nil
}

func (w *chunkWriter) insert(ctx context.Context, t *table, inserts []change.Change, at int) error {
	rows := make([][]change.Value, len(inserts))
	for i := range inserts {
		rows[i] = inserts[i].New
	}
	var err error
	if slices.ContainsFunc(rows[0], change.Value.IsLarge) {
		err = w.withUploads(ctx, t, &inserts[0], func(c *change.Change) []statement { return t.appendInserts(nil, [][]change.Value{c.New}, 1) })
	} else {
		err = w.attempt(ctx, t.appendInserts(nil, rows, 1))
	}
	if failed, ok := errors.AsType[*failure](err); ok {
		return failed.fault(inserts[0], at)
	}
	w.copied += len(rows)
	return err
}

// Forget implements change.ChunkWriter.
func (w *chunkWriter) Forget(ctx context.Context, pair *change.Pair, keys [][]change.Value) error {
	t := newTable(pair)
	// A key that the target cannot hold is on none of its rows.
	keys = slices.DeleteFunc(slices.Clone(keys), func(row []change.Value) bool {
		return slices.ContainsFunc(t.key, func(c *column) bool {
			_, misfit := c.bound().Type.Fit(row[c.source])
			return misfit != change.Fits
		})
	})
	if len(keys) == 0 {
		return nil
	}
	var in input
	with, from, where := t.holders(&in, keys)
	remove := t.statement(&in, anyCount, "%sDELETE FROM %s t USING %s WHERE %s", with, t.rows, from, where)
	err := w.attempt(ctx, append(t.appendLock(nil, forNoKeyUpdate, keys...), remove))
	if failed, ok := errors.AsType[*failure](err); ok {
		return fmt.Errorf("remove outdated rows of %s: %w", pair.Target.Name, failed.cause)
	}
	return err
}

// SetPoint implements change.ChunkWriter.
func (w *chunkWriter) SetPoint(ctx context.Context, pair *change.Pair, point change.Position) error {
	return w.run(ctx, []statement{{
		sql:    w.owner.sql("UPDATE {loads} SET point = $4 WHERE xout = $1 AND source_schema = $2 AND source_table = $3"),
		params: texts(w.owner.name, pair.Source.Name.Schema, pair.Source.Name.Name, string(point)), want: 1,
	}})
}

// Commit implements change.ChunkWriter.
func (w *chunkWriter) Commit(ctx context.Context) error {
	done := statement{
		sql:    w.owner.sql("UPDATE {chunks} SET copied = $2 WHERE id = $1"),
		params: [][]byte{be.AppendUint64(nil, uint64(w.chunk)), be.AppendUint64(nil, uint64(w.copied))}, want: anyCount,
	}
	return w.run(ctx, []statement{done, control("COMMIT")})
}

// Close implements change.ChunkWriter.
func (w *chunkWriter) Close() {
	defer w.owner.copying.leave(w.load)
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if w.conn.IsClosed() || w.rollback(ctx) != nil {
		_ = closeConn(w.conn) // the server rolls back
		return
	}
	w.buffer = nil // the owner may outlast the load by days
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	w.owner.idle = append(w.owner.idle, w.session)
}
