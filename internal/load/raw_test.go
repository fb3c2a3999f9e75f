package load_test

import "testing"

func TestRowsOfAnyTypePassUndecoded(t *testing.T) {
	const types = `CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE two AS (m mood, s text); CREATE DOMAIN few AS int[];
		CREATE TABLE a (id int PRIMARY KEY, note text, f float8, `
	for name, c := range map[string]struct{ columns, values string }{
		"built in": {
			"b bytea, t text[], n numeric(5,2)[], d few, i inet, r tstzrange, m money, p point, x bit varying, z timetz",
			`'\x005c', '[0:1][2:3]={{a,NULL},{"b c",ü}}', '{1.50,NaN}', '{}', '::1/64', '[2020-01-01,infinity)', 1.25::numeric, '(0.1,-0)', '101', '1:02+05:30'`,
		},
		"a user's":       {"m mood[], t two, h hstore", `'{glad,NULL}', '(,)', 'a=>NULL, "\\"=>1'`},
		"an empty query": {"q tsquery, v tsvector", "'', 'a:1B'"},
		"by number":      {"c regclass, cs regtype[], acl aclitem[]", "'a', '{mood}', '{pg_monitor=r/pg_monitor}'"},
	} {
		t.Run(name, func(t *testing.T) {
			table := types + c.columns + ");"
			r := newRig(t, table+`INSERT INTO a (id) VALUES (0);
				INSERT INTO a SELECT g, E'\\.\n\t\\N', g / 7.0, `+c.values+" FROM generate_series(1, 250) g", table)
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

func TestRowsAreDecodedWhereNoCopyServes(t *testing.T) {
	for name, c := range map[string]struct{ source, target, values string }{
		"arrays of another length": {"t varchar(3)[]", "t varchar(9)[]", "'{abc}'"},
		"bytes beside text":        {"b bytea, q tsquery", "b bytea, q tsquery", `'\x00', 'a'`},
	} {
		t.Run(name, func(t *testing.T) {
			const table = "CREATE TABLE a (id int PRIMARY KEY, "
			r := newRig(t, table+c.source+"); INSERT INTO a VALUES (1, "+c.values+")", table+c.target+")")
			r.raw = true

			r.check(r.load())

			r.wantReads("a0 a1 a2")
			r.finish("a")
		})
	}
}
