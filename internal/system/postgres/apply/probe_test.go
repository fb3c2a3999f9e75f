package apply

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

// Rows have one tenant, many ids, and two lines for each.
const (
	tenantColumns = "(tenant int NOT NULL, id int NOT NULL, line int NOT NULL, n int, PRIMARY KEY "
	unvacuumed    = " WITH (autovacuum_enabled = off)"
	byTenant      = "; CREATE INDEX ON # (tenant)"
	triggered     = "; CREATE TRIGGER idle BEFORE UPDATE ON # FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); ALTER TABLE # ENABLE REPLICA TRIGGER idle"
	tenantRows    = 16_000
)

var tenantTables = map[string]string{
	"composite":     "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed,
	"reordered":     "CREATE TABLE # " + tenantColumns + "(line, tenant, id))" + unvacuumed,
	"with_prefix":   "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed + byTenant,
	"with_suffix":   "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed + "; CREATE INDEX ON # (line)",
	"with_ends":     "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed + "; CREATE INDEX ON # (tenant, line)",
	"triggered":     "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed + byTenant + triggered,
	"lenient":       "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed + byTenant,
	"lenient_too":   "CREATE TABLE # " + tenantColumns + "(tenant, id, line))" + unvacuumed + byTenant + triggered,
	"patterned":     indexedAs("(tenant, id text_pattern_ops)"),
	"patterned_too": indexedAs("(id text_pattern_ops DESC NULLS LAST, tenant)") + byTenant,
	"collated":      indexedAs(`(id COLLATE "POSIX")`),
	"collated_too":  indexedAs(`(tenant, id COLLATE "POSIX" DESC, line NULLS FIRST)`) + byTenant,
	"single":        "CREATE TABLE # " + tenantColumns + "(id))" + unvacuumed,
	"single_again":  "CREATE TABLE # " + tenantColumns + "(id))" + unvacuumed + "; CREATE INDEX ON # (n DESC, id)",
	"hashed_alone":  partitioned("HASH (id)", "WITH (MODULUS 50, REMAINDER %1$s)"),
	"hashed":        partitioned("HASH (id)", "WITH (MODULUS 50, REMAINDER %1$s)") + byTenant,
	"hashed_twice":  partitioned("HASH (tenant, id)", "WITH (MODULUS 50, REMAINDER %1$s)") + byTenant,
	"ranged_twice":  partitioned("RANGE (tenant, id)", "FROM (1, %1$s * 400) TO (1, %1$s * 400 + 400)") + "; CREATE TABLE #_rest PARTITION OF # DEFAULT" + byTenant,
}

func indexedAs(key string) string {
	return "CREATE TABLE # (tenant int NOT NULL, id text NOT NULL, line int NOT NULL, n int)" + unvacuumed + "; CREATE UNIQUE INDEX ON # " + key
}

func partitioned(method, bounds string) string {
	return "CREATE TABLE # " + tenantColumns + "(tenant, id)) PARTITION BY " + method + `;
		DO $$ BEGIN FOR p IN 0..49 LOOP EXECUTE format('CREATE TABLE #_%s PARTITION OF # FOR VALUES ` + bounds + unvacuumed + `', p); END LOOP; END $$`
}

var staleStatistics = map[string]string{
	"missing": "",
	"empty":   "INSERT INTO # SELECT g, g, g FROM generate_series(1, 200) g; DELETE FROM #; ANALYZE #",
	"unlike":  "INSERT INTO # SELECT -g, -g, -g FROM generate_series(1, 200) g; ANALYZE #",
}

func TestChangesFindTheirRowsDirectlyWhateverTheStatistics(t *testing.T) {
	db, ctx := pgtest.New(t), t.Context()
	for shape, define := range tenantTables {
		for age, analyze := range staleStatistics {
			db.Exec(strings.ReplaceAll(define+";"+analyze, "#", shape+"_"+age))
			db.Exec(fmt.Sprintf("INSERT INTO %s_%s SELECT 1, g, g %% 2, 0 FROM generate_series(1, %d) g", shape, age, tenantRows))
		}
	}
	o, _, pairs := own(t, db)
	for _, pair := range pairs {
		if strings.HasPrefix(pair.Target.Name.Name, "lenient") {
			pair.NoRow = change.NoRowPasses
		}
	}
	opened, err := o.Sink(ctx, pairs, []string{"slot1"})
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	s := opened.(*sink)
	reads := func() (n int) {
		s.begin()
		err := errors.Join(s.run(ctx, nil), s.conn.QueryRow(ctx, `SELECT sum(pg_stat_get_xact_blocks_fetched(oid) + pg_stat_get_xact_tuples_returned(oid))
			FROM pg_class WHERE relnamespace = 'public'::regnamespace`).Scan(&n))
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	const rows, mostReads = 24, 40 // for each row
	for _, pair := range pairs {
		var updates, deletes, passing []change.Change
		var keys [][]change.Value
		for i := range int64(rows) {
			id := tenantRows - 100*(i/6) - i
			old, absent := row(1, id, id%2, 0), row(1, tenantRows+1+i, 1, 0)
			keys = append(keys, old)
			updates = append(updates, change.Change{Op: change.Update, Table: pair.Source, New: row(1, id, id%2, 1)})
			deletes = append(deletes, change.Change{Op: change.Delete, Table: pair.Source, Old: old})
			passing = append(passing, change.Change{Op: change.Insert, Table: pair.Source, New: absent}, change.Change{Op: change.Delete, Table: pair.Source, Old: absent})
		}
		work := map[string]func() error{
			"updates":            func() error { return s.Prepare(updates)(ctx) },
			"deletes":            func() error { return s.Prepare(deletes)(ctx) },
			"rows that pass":     func() error { return s.Prepare(passing)(ctx) },
			"rows that are held": func() error { _, err := s.Hold(ctx, pair, keys); return err },
			"a lone update":      func() error { return s.Prepare(updates[:1])(ctx) },
			"a lone delete":      func() error { return s.Prepare(deletes[:1])(ctx) },
			"a row that passes":  func() error { return s.Prepare(passing[:2])(ctx) },
			"outdated rows":      func() error { return (&chunkWriter{session: s.session}).Forget(ctx, pair, keys) },
		}
		if strings.HasPrefix(pair.Target.Name.Name, "with_ends") { // a search that may be in vain is steered by the key's ends alone
			delete(work, "rows that pass")
			delete(work, "rows that are held")
			delete(work, "a row that passes")
			delete(work, "outdated rows")
		}
		for name, do := range work {
			before := reads()
			if err := do(); err != nil {
				t.Fatalf("%s, %s: %v", pair.Target.Name, name, err)
			}
			if n := reads() - before; n > rows*mostReads {
				t.Errorf("%s, %s: %d blocks and rows were read", pair.Target.Name, name, n)
			}
			if err := s.Rollback(ctx); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestALoneUpdateMakesOneLargeObjectWhateverTheStatistics(t *testing.T) {
	db, ctx := pgtest.New(t, "CREATE TABLE docs (id int PRIMARY KEY, body oid)"+unvacuumed+`;
		INSERT INTO docs VALUES (1); ANALYZE docs; INSERT INTO docs SELECT generate_series(2, 100)`), t.Context()
	o, tables, pairs := own(t, db)
	s, err := o.Sink(ctx, pairs, []string{"slot1"})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	update := change.Change{Op: change.Update, Table: tables["docs"], New: []change.Value{change.IntValue(50), {Kind: change.Bytes, B: []byte("x")}}}

	if err := errors.Join(s.Prepare([]change.Change{update})(ctx), s.Commit(ctx, &change.Event{Position: "1"})); err != nil {
		t.Fatal(err)
	}

	db.Want("SELECT id, lo_get(oid) FROM pg_largeobject_metadata LEFT JOIN docs ON body = oid", `50|\x78`)
}
