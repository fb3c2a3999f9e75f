package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/change"
)

type snapshot struct {
	pool       *pgxpool.Pool
	holder     *pgx.Conn // its open transaction keeps the snapshot importable; nil if it is borrowed
	lent       bool
	logged     bool // its stream is the WAL, which has every update; triggers pass over some
	id         string
	point      change.Position
	sizes      map[change.Name]tableSize
	chunkBytes int64
}

// Snapshot fixes the present state of the database. It waits for transactions that are writing to end.
func (db *Database) Snapshot(ctx context.Context, pairs []*change.Pair) (change.Snapshot, error) {
	return db.openSnapshot(ctx, pairs, func(s *snapshot) error { return s.fix(ctx, db.ReplicationConfig()) })
}

// SnapshotPlacedBy takes a snapshot without a slot. Place is given a connection that sees it, and returns its point.
func (db *Database) SnapshotPlacedBy(ctx context.Context, pairs []*change.Pair, place func(*pgx.Conn) (change.Position, error)) (change.Snapshot, error) {
	return db.openSnapshot(ctx, pairs, func(s *snapshot) (err error) {
		if _, err = s.holder.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
			return err
		}
		if s.point, err = place(s.holder); err != nil {
			return err
		}
		return s.holder.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&s.id)
	})
}

func (db *Database) openSnapshot(ctx context.Context, pairs []*change.Pair, fix func(*snapshot) error) (change.Snapshot, error) {
	holder, err := pgx.ConnectConfig(ctx, db.Pool.Config().ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("connect to the source: %w", err)
	}
	s := &snapshot{pool: db.Pool, holder: holder, chunkBytes: 64 << 20}
	if err = fix(s); err == nil {
		s.sizes, err = readSizes(ctx, db.Pool, pairs)
	}
	if err != nil {
		_ = s.Close()
		if state := SQLState(err); state == NoPrivilege || state == ObjectNotReady {
			return nil, change.Refuse("run `pontoon check`, and follow its advice", "the source gives no snapshot (%v)", err)
		}
		return nil, fmt.Errorf("take a snapshot: %w", err)
	}
	return s, nil
}

// fix takes the snapshot of a new slot, since only that is tied to a place in
// the WAL. The holder takes it over, so that the slot can go and keeps no WAL.
func (s *snapshot) fix(ctx context.Context, config *pgconn.Config) error {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	slot, err := pglogrepl.CreateReplicationSlot(ctx, conn, "pontoon_snapshot_"+strings.ToLower(rand.Text()), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT"})
	if err != nil {
		return err
	}
	lsn, err := pglogrepl.ParseLSN(slot.ConsistentPoint)
	if err != nil {
		return err
	}
	s.point, s.logged = Position(uint64(lsn)), true
	if _, err := s.holder.Exec(ctx, beginIn(slot.SnapshotName)); err != nil {
		return err
	}
	if err := s.holder.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&s.id); err != nil {
		return err
	}
	// Closing would drop it too, but later than the next snapshot may need its place.
	return pglogrepl.DropReplicationSlot(ctx, conn, slot.SlotName, pglogrepl.DropReplicationSlotOptions{})
}

func beginIn(snapshotID string) string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT " + Literal(snapshotID)
}

func (s *snapshot) Point() change.Position { return s.point }

// Lend returns the name under which the holder has exported it.
func (s *snapshot) Lend() string {
	s.lent = true
	return s.id
}

// Borrow reads the snapshot of another process.
func (db *Database) Borrow(id string) (change.Snapshot, error) {
	return &snapshot{pool: db.Pool, id: id}, nil
}

// borrower names a borrower's backend while it reads.
func (s *snapshot) borrower() string { return "pontoon helper " + s.id }

func (s *snapshot) begin() string {
	if s.holder == nil {
		return beginIn(s.id) + "; SET LOCAL application_name = " + Literal(s.borrower())
	}
	return beginIn(s.id)
}

// Close also ends the reads of borrowers, since a frozen one would hold up vacuum and DDL.
func (s *snapshot) Close() (err error) {
	if s.holder == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if s.lent {
		_, err = s.pool.Exec(ctx, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1 AND usename = session_user", s.borrower())
	}
	return errors.Join(err, s.holder.Close(ctx))
}

// visit runs read in a transaction that sees a table as it was at the point.
func (s *snapshot) visit(ctx context.Context, pair *change.Pair, read func(*pgx.Conn) error) error {
	return s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		defer conn.Exec(ctx, "ROLLBACK") //nolint:errcheck // the pool drops a connection on which it fails
		err := s.enter(ctx, conn.Conn(), pair)
		if err == nil {
			err = read(conn.Conn())
		}
		return err
	})
}

// intactQuery compares the catalog as the snapshot sees it with the present one, which its functions read.
const intactQuery = `
	WITH RECURSIVE tree AS (
		SELECT c.oid, relfilenode FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE (nspname, relname) = ($1, $2)
		UNION ALL
		SELECT c.oid, c.relfilenode FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND relispartition
	), present AS (SELECT format('%I.%I', $1, $2)::regclass::oid AS id)
	SELECT (SELECT coalesce(bool_and(coalesce(pg_relation_filenode(oid), 0) = relfilenode AND coalesce(pg_partition_root(oid), oid) = id), false) FROM tree),
		ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = id AND attnum > 0) @> $3
	FROM present`

// extensionOperators brings into reach the operators by which the index of a type such as citext is ordered.
const extensionOperators = `SELECT set_config('search_path', string_agg(DISTINCT extnamespace::regnamespace::text, ','), true)
	FROM pg_extension WHERE extnamespace <> 'pg_catalog'::regnamespace HAVING count(*) > 0`

// enter begins the transaction. A table that was truncated or rewritten after
// the point would read as empty, so it is locked and its files are checked.
func (s *snapshot) enter(ctx context.Context, conn *pgx.Conn, pair *change.Pair) error {
	table := pair.Source
	var columns []string
	for c, column := range table.Columns {
		if pair.Reads(c) {
			columns = append(columns, column.Name+" "+column.Type.Declared)
		}
	}
	var intact, sameColumns bool
	_, err := conn.Exec(ctx, s.begin()+"; LOCK "+OwnRows(table)+" IN ACCESS SHARE MODE")
	if state := SQLState(err); state == InvalidParameter || state == UndefinedObject {
		return change.ErrSnapshotLost // the holder is gone
	}
	if err == nil {
		err = conn.QueryRow(ctx, intactQuery, table.Name.Schema, table.Name.Name, append([]string{}, columns...)).Scan(&intact, &sameColumns)
	}
	switch {
	case err != nil:
		return explainRead(table, err)
	case !intact:
		return fmt.Errorf("%s was truncated or rewritten: %w", table.Name, change.ErrSnapshotLost)
	case !sameColumns:
		return change.Refuse("restart the migration, so that it plans again", "the columns of %s have changed", table.Name)
	}
	for _, c := range pair.Key {
		if !pair.Keyless && table.Columns[c].Type.Family == change.Other {
			_, err := conn.Exec(ctx, extensionOperators)
			return err
		}
	}
	return nil
}

func explainRead(table *change.Table, err error) error {
	switch SQLState(err) {
	case SnapshotTooOld:
		return change.ErrSnapshotLost
	case LockNotAvailable:
		return change.Refuse(endLocker, "%s is locked against readers", table.Name)
	case UndefinedTable:
		return change.Refuse("restart the migration, so that it plans again", "the source table %s is gone", table.Name)
	case NoPrivilege:
		return change.Refuse("grant the user SELECT on it and, if it has row-level security, BYPASSRLS", "%s cannot be read in full", table.Name)
	}
	return fmt.Errorf("read %s: %w", table.Name, err)
}
