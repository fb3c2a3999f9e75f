package apply

import (
	"context"
	_ "embed"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

//go:embed state.sql
var stateTables string

// state names the tables in which a target keeps a migration's progress.
type state struct {
	name, schema string
	progressOnly bool
	mirror       *Mirror
	replacer     *strings.Replacer
}

func newState(options Options) state {
	var pairs []string
	for _, table := range []string{"owner", "positions", "loads", "chunks", "deferred", "shapes"} {
		pairs = append(pairs, "{"+table+"}", postgres.Quote(options.Schema)+".pontoon_"+table)
	}
	return state{name: options.Name, schema: options.Schema, progressOnly: options.ProgressOnly, mirror: options.Mirror, replacer: strings.NewReplacer(pairs...)}
}

// sql fills in the table names that stand in braces.
func (s state) sql(text string) string { return s.replacer.Replace(text) }

func (s state) exists(ctx context.Context, conn *pgx.Conn) (schema, tables bool, err error) {
	err = conn.QueryRow(ctx, "SELECT to_regnamespace($1) IS NOT NULL, to_regclass($2) IS NOT NULL",
		postgres.Once, postgres.Quote(s.schema), s.sql("{owner}")).Scan(&schema, &tables)
	return schema, tables, err
}

// create asks before it creates, since IF NOT EXISTS needs the right to create all the same.
func (s state) create(ctx context.Context, conn *pgx.Conn) error {
	schema, tables, err := s.exists(ctx, conn)
	if err != nil || tables {
		return err
	}
	script := s.sql(stateTables)
	if !schema {
		script = "CREATE SCHEMA " + postgres.Quote(s.schema) + ";" + script
	}
	_, err = conn.Exec(ctx, script)
	return err
}
