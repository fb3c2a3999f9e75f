package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/change"
)

// userSchema is the condition that the namespace n is not PostgreSQL's own, nor that of the change table.
const userSchema = `n.nspname !~ '^pg_' AND n.nspname NOT IN ('information_schema', '_pontoon')`

// usersTrigger is the condition that a trigger is not one of pontoon's.
const usersTrigger = `tgname !~ '^!?pontoon_'`

// ownObject returns the condition that no extension made the row of a catalog.
func ownObject(catalog, row string) string {
	return fmt.Sprintf(`NOT EXISTS (SELECT FROM pg_depend e
		WHERE e.classid = '%s'::regclass AND e.objid = %s.oid AND e.deptype = 'e')`, catalog, row)
}

// Identity names the cluster and the database.
func Identity(ctx context.Context, pool *pgxpool.Pool) (string, error) {
	var identity string
	err := pool.QueryRow(ctx, `SELECT 'postgres:' || system_identifier || '/' || current_database()
		FROM pg_catalog.pg_control_system()`, Once).Scan(&identity)
	if err != nil {
		return "", fmt.Errorf("read the system identifier: %w", err)
	}
	return identity, nil
}

// ReadCatalog describes the chosen tables, and all sequences and prerequisites.
// Sequences are described as they were created, without their present state.
func ReadCatalog(ctx context.Context, pool *pgxpool.Pool, chosen func(change.Name) bool) (*change.Catalog, error) {
	r := newCatalogReader(chosen)
	return r.read(ctx, pool, r.readAllPrerequisites)
}

// readSourceCatalog describes the chosen tables, what they need, and what is left behind.
func readSourceCatalog(ctx context.Context, pool *pgxpool.Pool, chosen func(change.Name) bool) (*change.Catalog, error) {
	r := newCatalogReader(chosen)
	return r.read(ctx, pool, r.readNeededPrerequisites, r.narrowSequences, r.readObstacles, r.readLeftBehind)
}

// A catalogReader fills a catalog step by step, with one query for each kind of object.
type catalogReader struct {
	chosen    func(change.Name) bool
	catalog   *change.Catalog
	tables    map[uint32]*describedTable
	members   map[uint32]member
	tableIDs  []uint32
	memberIDs []uint32 // of the tables and all their partitions
	carried   []uint32 // ids of the prerequisites
}

type describedTable struct {
	*change.Table
	spellings spellings
}

// A member is a table or a partition, as the holder of constraints and indexes.
type member struct {
	table       *describedTable
	constraints *[]change.Constraint
	indexes     *[]change.Index
}

type catalogStep func(context.Context, pgx.Tx) error

func newCatalogReader(chosen func(change.Name) bool) *catalogReader {
	return &catalogReader{
		chosen: chosen, catalog: &change.Catalog{Dialect: Dialect},
		tables: map[uint32]*describedTable{}, members: map[uint32]member{},
	}
}

func (r *catalogReader) read(ctx context.Context, pool *pgxpool.Pool, further ...catalogStep) (*change.Catalog, error) {
	steps := append([]catalogStep{r.readTables, r.readConstraints, r.readIndexes, r.readSequences}, further...)
	options := pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	err := pgx.BeginTxFunc(ctx, pool, options, func(tx pgx.Tx) error {
		if err := requireVersion(tx.Conn()); err != nil {
			return err
		}
		// With no path, every name in a definition is printed with its schema.
		if _, err := tx.Exec(ctx, `SET LOCAL search_path = ''; SET LOCAL quote_all_identifiers = off`); err != nil {
			return err
		}
		for _, step := range steps {
			if err := step(ctx, tx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	return r.catalog, nil
}

// MajorVersion returns the first number of the server's version.
func MajorVersion(conn *pgx.Conn) int {
	var major int
	_, _ = fmt.Sscanf(conn.PgConn().ParameterStatus("server_version"), "%d", &major) // else 0, which is refused
	return major
}

func requireVersion(conn *pgx.Conn) error {
	if major := MajorVersion(conn); major < 15 {
		return change.Refuse("upgrade the server to version 15 or later", "PostgreSQL %d is too old", major)
	}
	return nil
}

// A Querier is a pool, a connection or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Select returns a query's rows as structs, whose fields are filled in order.
func Select[Row any](ctx context.Context, q Querier, sql string, args ...any) ([]Row, error) {
	rows, _ := q.Query(ctx, sql, args...) // the rows hold the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}
