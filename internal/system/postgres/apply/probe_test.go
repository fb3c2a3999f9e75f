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
	"classed":       indexedAs("(tenant, id varchar_ops)") + byTenant,
	"classed_too":   indexedAs("(tenant, id own_ops DESC, line)") + "; CREATE INDEX ON # (tenant, line)",
	"single":        "CREATE TABLE # " + tenantColumns + "(id))" + unvacuumed,
	"single_again":  "CREATE TABLE # " + tenantColumns + "(id))" + unvacuumed + "; CREATE INDEX ON # (n DESC, id)",
	"hashed_alone":  partitioned("HASH (id)", "WITH (MODULUS 50, REMAINDER %1$s)"),
	"hashed":        partitioned("HASH (id)", "WITH (MODULUS 50, REMAINDER %1$s)") + byTenant,
	"hashed_twice":  partitioned("HASH (tenant, id)", "WITH (MODULUS 50, REMAINDER %1$s)") + byTenant,
	"ranged_twice":  partitioned("RANGE (tenant, id)", "FROM (1, %1$s * 400) TO (1, %1$s * 400 + 400)") + "; CREATE TABLE #_rest PARTITION OF # DEFAULT" + byTenant,
}

// ownClass compares text with operators that no other class has.
const ownClass = `CREATE OPERATOR <% (function = text_lt, leftarg = text, rightarg = text); CREATE OPERATOR >% (function = text_gt, leftarg = text, rightarg = text);
	CREATE OPERATOR =% (function = texteq, leftarg = text, rightarg = text);
	CREATE OPERATOR CLASS own_ops FOR TYPE text USING btree AS OPERATOR 1 <%, OPERATOR 3 =%, OPERATOR 5 >%, FUNCTION 1 bttextcmp`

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
	db, ctx := pgtest.New(t, ownClass), t.Context()
	for shape, define := range tenantTables {
		for age, analyze := range staleStatistics {
			db.Exec(strings.ReplaceAll(define+";"+analyze, "#", shape+"_"+age))
			db.Exec(fmt.Sprintf("INSERT INTO %s_%s SELECT 1, g, g %% 2, 0 FROM generate_series(1, %d) g", shape, age, tenantRows))
		}
	}
	s, pairs := openSink(t, db, func(pair *change.Pair) {
		if strings.HasPrefix(pair.Target.Name.Name, "lenient") {
			pair.NoRow = change.NoRowPasses
		}
	})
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
		for name, do := range work {
			if n := reads(t, s, do); n > rows*mostReads {
				t.Errorf("%s, %s: %d blocks and rows were read", pair.Target.Name, name, n)
			}
		}
	}
}

func TestALoneChangeFindsItsRowDirectlyWhateverTheKeyBeginsWith(t *testing.T) {
	for kind, spelling := range map[string]string{"inet": "::%s", "int[]": "{%s}", "int4range": "[0,%s)", "hstore": "k=>%s", "citext": "K%s"} {
		t.Run(kind, func(t *testing.T) {
			db := pgtest.New(t, "CREATE EXTENSION hstore; CREATE EXTENSION citext", fmt.Sprintf(`CREATE TABLE x (a %s, b int, n int, PRIMARY KEY (a, b));
				CREATE INDEX ON x (b); INSERT INTO x SELECT format('%s', g)::%[1]s, g %% 2, 0 FROM generate_series(1, 5000) g; ANALYZE x`, kind, spelling))
			s, pairs := openSink(t, db, func(*change.Pair) {})
			values := row(0, 0, 1)
			values[0] = change.TextValue(fmt.Sprintf(spelling, "5000"))
			update := []change.Change{{Op: change.Update, Table: pairs[0].Source, New: values}}

			if n := reads(t, s, func() error { return s.Prepare(update)(t.Context()) }); n > 100 {
				t.Errorf("%d blocks and rows were read", n)
			}
		})
	}
}

func TestARowIsSoughtDirectlyWhateverTheKeyBeginsWith(t *testing.T) {
	for name, c := range map[string]struct{ kind, class, spelling string }{
		"an address":            {"inet", "", "::%s"},
		"an array":              {"int[]", "", "{%s}"},
		"a range":               {"int4range", "", "[0,%s)"},
		"an hstore":             {"hstore", "", "k=>%s"},
		"caseless text":         {"citext", "", "K%s"},
		"the same, with case":   {"citext", "text_ops", "K%s"},
		"padded text":           {"char(4)", "bpchar_pattern_ops", "K%s"},
		"text as if padded":     {"varchar", "bpchar_pattern_ops", "K%s"},
		"a type off the path":   {"aside.ltree", "", "k.%s"},
		"a record's image":      {"amount", "record_image_ops", "(%s)"},
		"a domain over an enum": {"grade", "", "%s"},
	} {
		t.Run(name, func(t *testing.T) {
			db := pgtest.New(t, `CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE SCHEMA aside; CREATE EXTENSION ltree SCHEMA aside; CREATE TYPE amount AS (n numeric);
				CREATE TYPE mark AS ENUM ('1', '2'); CREATE DOMAIN grade AS mark`, fmt.Sprintf(`CREATE TABLE x (a %s NOT NULL, b int NOT NULL, n int)`+unvacuumed+`;
				CREATE UNIQUE INDEX ON x (a %s, b); CREATE INDEX ON x (a); INSERT INTO x VALUES (format('%s', 2)::%[1]s, 0); ANALYZE x;
				INSERT INTO x SELECT format('%[3]s', 1)::%[1]s, 2 * g FROM generate_series(1, 5000) g`, c.kind, c.class, c.spelling))
			s, pairs := openSink(t, db, func(*change.Pair) {})
			table, there, absent := pairs[0].Source, row(0, 9000, 1), row(0, 11, 1)
			there[0] = change.TextValue(fmt.Sprintf(c.spelling, "1"))
			absent[0] = there[0]
			changes := []change.Change{
				{Op: change.Update, Table: table, New: there}, {Op: change.Insert, Table: table, New: absent}, {Op: change.Delete, Table: table, Old: absent},
			}

			if n := reads(t, s, func() error { return s.Prepare(changes)(t.Context()) }); n > 100 {
				t.Errorf("%d blocks and rows were read", n)
			}
		})
	}
}

// reads counts the blocks and rows that some work takes, and rolls it back.
func reads(t *testing.T, s *sink, work func() error) int {
	t.Helper()
	ctx := t.Context()
	count := func(n *int) error {
		s.begin()
		return errors.Join(s.run(ctx, nil), s.conn.QueryRow(ctx, `SELECT sum(pg_stat_get_xact_blocks_fetched(oid) + pg_stat_get_xact_tuples_returned(oid))
			FROM pg_class WHERE relnamespace = 'public'::regnamespace`).Scan(n))
	}
	var before, after int
	if err := errors.Join(count(&before), work(), count(&after), s.Rollback(ctx)); err != nil {
		t.Fatal(err)
	}
	return after - before
}
