package postgres

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

// readChanges joins the files of testdata/changes, each in a schema of its name.
// What comes before a file's "-- after the load" is loaded, and the rest is streamed.
func readChanges(t *testing.T) (loaded, streamed string) {
	paths, err := filepath.Glob("testdata/changes/*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no changes: %v", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		before, after, found := strings.Cut(string(text), "-- after the load\n")
		if !found {
			t.Fatalf("%s streams nothing", path)
		}
		schema := strings.TrimSuffix(filepath.Base(path), ".sql")
		loaded += "CREATE SCHEMA " + schema + "; SET search_path = " + schema + ";\n" + before
		streamed += "SET search_path = " + schema + ";\n" + after
	}
	return loaded, streamed
}

func psql(t *testing.T, db *pgtest.DB, script string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "script.sql")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	db.RunFile(path)
}

func TestAwkwardTablesAndChangesArriveExactly(t *testing.T) {
	loaded, streamed := readChanges(t)
	for name, settings := range map[string]string{
		"folded into one window":      "",
		"one transaction to a window": "window: 1",
		"in four slots":               "slots: 4\nwindow: 3",
	} {
		t.Run(name, func(t *testing.T) {
			source, target := pgtest.New(t), pgtest.New(t)
			m := harness.Between(t, source.URL, target.URL, settings)
			psql(t, source, loaded)

			m.Must("run", "--until", "loaded")
			harness.WantEqual(t, source, target)

			psql(t, source, streamed)
			m.Must("run", "--until", "caught-up")
			harness.WantEqual(t, source, target)

			const definitions = `SELECT conrelid::regclass::text, CASE WHEN contype <> 'n' THEN conname END, pg_get_constraintdef(oid) FROM pg_constraint
				WHERE connamespace::regnamespace::text !~ '^(pg_|pontoon_|information_schema)'
				UNION ALL SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname !~ '^(pg_|pontoon_)' ORDER BY 1, 2, 3`
			target.Want(definitions, source.Lines(definitions)...)
		})
	}
}

func TestTheRunThatBuiltTheKeysFindsRowsByThem(t *testing.T) {
	source := pgtest.New(t, `CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items SELECT generate_series(1, 1000), 0`)
	target := pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	run := m.Start("run")
	m.AwaitLoad(run)

	source.Exec(`UPDATE items SET n = 1 WHERE id = 7`)
	m.Must("stop")

	run.Want(0)
	// A server process reports its counts when it ends.
	harness.AwaitLines(t, target, nil, `SELECT n_tup_upd FROM pg_stat_user_tables WHERE relname = 'items'`, "1")
	target.Want(`SELECT idx_scan > 0 FROM pg_stat_user_tables WHERE relname = 'items'`, "t")
}
