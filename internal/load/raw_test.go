package load_test

import (
	"strings"
	"testing"
)

func TestRowsOfAnyTypePassUndecoded(t *testing.T) {
	const types = `CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE two AS (m mood, s text); CREATE DOMAIN few AS int[];
		CREATE TABLE a (id int PRIMARY KEY, note text, f float8, b bytea, `
	for name, c := range map[string]struct{ columns, values string }{
		"built in": {
			"t text[], n numeric(5,2)[], d few, i inet, r tstzrange, m money, v tsvector, p point, x bit varying, z timetz",
			`'[0:1][2:3]={{a,NULL},{"b c",ü}}', '{1.50,NaN}', '{}', '::1/64', '[2020-01-01,infinity)', 1.25::numeric, 'a:1B', '(0.1,-0)', '101', '1:02+05:30'`,
		},
		"a user's":  {"m mood[], t two, h hstore", `'{glad,NULL}', '(,)', 'a=>NULL, "\\"=>1'`},
		"by number": {"c regclass, cs regtype[], acl aclitem[]", "'a', '{mood}', '{pg_monitor=r/pg_monitor}'"},
	} {
		t.Run(name, func(t *testing.T) {
			table := types + c.columns + ");"
			r := newRig(t, table+`INSERT INTO a (id) VALUES (0);
				INSERT INTO a SELECT g, E'\\.\n\t\\N', g / 7.0, '\x005c', `+c.values+" FROM generate_series(1, 250) g", table)
			r.raw = true

			r.check(r.load())

			r.wantReads("raw raw raw")
			r.finish("a")
			if loaded := must(r.job.Owner.Loader().Tables(t.Context())); loaded[r.job.Plan.Pairs[0].Source.Name].Rows != 251 {
				t.Errorf("the load counts %v", loaded)
			}
		})
	}
}

func TestArraysOfAnotherLengthAreDecoded(t *testing.T) {
	const table = "CREATE TABLE a (id int PRIMARY KEY, t varchar(#)[]);"
	r := newRig(t, strings.ReplaceAll(table, "#", "3")+"INSERT INTO a VALUES (1, '{abc}')", strings.ReplaceAll(table, "#", "9"))
	r.raw = true

	r.check(r.load())

	r.wantReads("a0 a1 a2")
	r.finish("a")
}
