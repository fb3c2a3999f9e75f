package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// The keys of the plan's tables, for a row whose alias is @.
const (
	tableKey    = "@.ora_schema::text, @.ora_table::text"
	columnKey   = tableKey + ", coalesce(@.ora_column, @.pg_column, '')::text"
	sequenceKey = "@.ora_schema::text, @.ora_sequence::text"
)

// A merger makes a table hold some rows, whose fields are its columns. It needs no index.
type merger[Row interface{ key() []string }] struct {
	table, key string
	rows       []Row
}

func (m merger[Row]) keyOf(alias string) string { return strings.ReplaceAll(m.key, "@", alias) }

// fill adds the rows that are missing, and updates the others.
func (m merger[Row]) fill(ctx context.Context, tx pgx.Tx, refresh bool) error {
	due := fmt.Sprintf("(%s) IS DISTINCT FROM (%s)", m.list("o."), m.list("n."))
	var mark string
	if refresh {
		mark = ", refreshed = CASE WHEN " + due + " THEN 'U' ELSE 'N' END"
		due += " OR o.refreshed IS DISTINCT FROM 'N'"
	}
	return m.add(ctx, tx, refresh, fmt.Sprintf(`, changed AS (UPDATE %s o SET (%s) = (%s)%s FROM n WHERE %s AND (%s))`,
		m.table, m.list(""), m.list("n."), mark, m.same(), due))
}

func (m merger[Row]) list(prefix string) string {
	return prefix + strings.Join(columnNames[Row](), ", "+prefix)
}

func (m merger[Row]) same() string { return fmt.Sprintf("(%s) = (%s)", m.keyOf("o"), m.keyOf("n")) }

// add adds the rows that are missing. Beside is a further part of the statement's WITH.
func (m merger[Row]) add(ctx context.Context, tx pgx.Tx, refresh bool, beside string) error {
	var markColumn, markNew string
	if refresh {
		markColumn, markNew = ", refreshed", ", 'I'"
	}
	statement := fmt.Sprintf(`WITH n AS (SELECT * FROM json_populate_recordset(NULL::%s, $1))%s
		INSERT INTO %[1]s (%[3]s%[4]s) SELECT %[3]s%[5]s FROM n WHERE NOT EXISTS (SELECT FROM %[1]s o WHERE %[6]s)`,
		m.table, beside, m.list(""), markColumn, markNew, m.same())
	for some := range slices.Chunk(m.rows, 5000) {
		if _, err := tx.Exec(ctx, statement, some); err != nil {
			return fmt.Errorf("fill %s: %w", m.table, err)
		}
	}
	return nil
}

// prune deletes the other rows, but for those of the spared tables.
func (m merger[Row]) prune(batch *pgx.Batch, spared [][]string) {
	keys := make([][]string, len(m.rows))
	for i, row := range m.rows {
		keys[i] = row.key()
	}
	batch.Queue(fmt.Sprintf(`DELETE FROM %s o
		WHERE NOT EXISTS (SELECT FROM jsonb_array_elements($1) k WHERE k = jsonb_build_array(%s))
		AND NOT EXISTS (SELECT FROM jsonb_array_elements($2) k WHERE k = jsonb_build_array(%[2]s) - 2)`, m.table, m.keyOf("o")), keys, spared)
}
