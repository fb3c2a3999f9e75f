package main

import (
	"fmt"
	"slices"
	"strings"
)

// A scenario is a database, and work that is done in it once it has been copied.
// In its SQL, {N} is a number of rows, which the scale multiplies.
type scenario struct {
	name, title, tables, rows, work string
	inTarget                        string // is run once the rows are copied
}

const accounts = `CREATE TABLE accounts (id bigint PRIMARY KEY, branch int NOT NULL, balance numeric(12,2), name text, changed timestamptz)`

func fillAccounts(from, to string) string {
	return `INSERT INTO accounts SELECT g, g % 1000, g % 100000 / 7.0, 'customer ' || g, timestamptz '2030-01-01' + g * interval '1 s'
		FROM generate_series(` + from + "::bigint, " + to + ") g"
}

// each runs a statement for g from 1 to n, as one transaction each.
func each(n, statement string) string {
	return "DO $$ BEGIN FOR g IN 1.." + n + " LOOP " + statement + "; COMMIT; END LOOP; END $$"
}

func repeat(n int, format, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

var bulk = []scenario{
	{name: "insert", title: "Bulk insert, 2M rows", tables: accounts, work: fillAccounts("1", "{2000000}")},
	{name: "update", title: "Bulk update, 1M rows", tables: accounts, rows: fillAccounts("1", "{1000000}"), work: "UPDATE accounts SET balance = balance + 1"},
	{name: "delete", title: "Bulk delete, 1M rows", tables: accounts, rows: fillAccounts("1", "{1000000}"), work: "DELETE FROM accounts"},
}

var small = scenario{
	name: "small", tables: accounts + "; CREATE TABLE entries (id bigint PRIMARY KEY, account bigint, amount numeric(12,2))", rows: fillAccounts("0", "{500000}"),
	title: "400k small transactions",
	work: each("{400000}", `UPDATE accounts SET balance = balance + 1 WHERE id = abs(hashint4(g)) % {500000};
		INSERT INTO entries VALUES (g, abs(hashint4(g)) % {500000}, 1)`),
}

var shapes = []scenario{{
	name: "wide", tables: "CREATE TABLE wide (id int PRIMARY KEY, " + repeat(20, "n# int, t# text, d# numeric", ", ") + ")",
	title: "Wide rows, 61 columns",
	work: "INSERT INTO wide SELECT g, " + repeat(20, "g + #, 'text ' || g, g * 0.25", ", ") +
		" FROM generate_series(1, {200000}) g; UPDATE wide SET n0 = 0 WHERE id % 2 = 0",
}, {
	name: "keys", tables: "CREATE TABLE lines (region text, code text, line int, amount int, PRIMARY KEY (region, code, line))",
	rows:  "INSERT INTO lines SELECT 'region ' || g % 7, md5((g / 4)::text), g % 4, g FROM generate_series(1, {600000}) g",
	title: "Text and composite keys",
	work:  "UPDATE lines SET amount = 0 WHERE line < 3; DELETE FROM lines WHERE line = 3",
}, {
	name: "stale", tables: "CREATE TABLE orders (tenant int, id int, amount int, PRIMARY KEY (tenant, id)); CREATE INDEX ON orders (tenant)",
	rows:  "INSERT INTO orders SELECT -g, g, 0 FROM generate_series(1, 1000) g",
	title: "A table outgrows its statistics",
	work:  "INSERT INTO orders SELECT 1, g, g FROM generate_series(1, {500000}) g; UPDATE orders SET amount = 0 WHERE id % 2 = 0; DELETE FROM orders WHERE id % 10 = 1",
}, {
	name: "unique", tables: accounts + "; CREATE UNIQUE INDEX ON accounts (name)", rows: fillAccounts("1", "{500000}"),
	title: "A second unique index",
	work:  "UPDATE accounts SET name = name || ' renamed'; " + fillAccounts("1 + {500000}", "{1000000}"),
}, {
	name: "tables", tables: repeat(200, "CREATE TABLE t# (id int PRIMARY KEY, n int, note text)", ";"),
	title: "200 tables",
	work:  each("{2000}", repeat(200, "INSERT INTO t# VALUES (g, g, 'note'); UPDATE t# SET n = 0 WHERE id = g / 2", ";")),
}, {
	name: "values", tables: "CREATE TABLE documents (id int PRIMARY KEY, body text)",
	title: "1 MB values",
	work: `INSERT INTO documents SELECT g, g || body
		FROM generate_series(1, {500}) g, (SELECT string_agg(md5(n::text), '') AS body FROM generate_series(1, 32768) n) b`,
}, {
	name: "keyless", tables: "CREATE TABLE log (device int, reading numeric, note text); ALTER TABLE log REPLICA IDENTITY FULL",
	rows:  "INSERT INTO log SELECT g / 2, g % 100, 'note' FROM generate_series(1, {20000}) g",
	title: "100k changes, keyless",
	work: `INSERT INTO log SELECT g, g % 100, 'new' FROM generate_series(1, {70000}) g;
		UPDATE log SET note = 'seen' WHERE note = 'note'; DELETE FROM log WHERE note = 'seen' AND device % 2 = 0`,
}, {
	name: "documents", tables: "CREATE TABLE documents (id uuid PRIMARY KEY, tags text[], body jsonb, changed timestamptz)",
	rows:  fillDocuments("1", "{300000}"),
	title: "UUID keys, arrays and jsonb",
	work:  fillDocuments("-{300000}", "0") + "; UPDATE documents SET changed = now() WHERE (body->>'n')::int % 3 = 0",
}, {
	name: "swaps", tables: "CREATE TABLE seats (id int PRIMARY KEY, place int UNIQUE)",
	rows:  "INSERT INTO seats SELECT g, g FROM generate_series(1, {200000}) g",
	title: "Swaps of unique values",
	work: each("{100000} - 1", `UPDATE seats SET place = -1 WHERE id = 2 * g; UPDATE seats SET place = 2 * g WHERE id = 2 * g + 1;
		UPDATE seats SET place = 2 * g + 1 WHERE id = 2 * g`),
}, {
	name: "counted", tables: accounts, rows: fillAccounts("0", "{200000}"),
	title: "A trigger that counts in one row",
	work:  each("{200000}", "UPDATE accounts SET balance = balance + 1 WHERE id = abs(hashint4(g)) % {200000}"),
	inTarget: `CREATE SCHEMA own; CREATE TABLE own.counter AS SELECT 0 AS n;
		CREATE FUNCTION own.count() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE own.counter SET n = n + 1; RETURN NEW; END';
		CREATE TRIGGER count BEFORE UPDATE ON accounts FOR EACH ROW EXECUTE FUNCTION own.count(); ALTER TABLE accounts ENABLE REPLICA TRIGGER count`,
}}

func fillDocuments(from, to string) string {
	return `INSERT INTO documents SELECT md5(g::text)::uuid, ARRAY['a' || g, 'b'], jsonb_build_object('n', g, 's', 'x' || g, 'l', ARRAY[1, 2, g]), now()
		FROM generate_series(` + from + ", " + to + ") g"
}

func catchUps() []benchmark {
	var list []benchmark
	for _, s := range slices.Concat(bulk, []scenario{small}, shapes) {
		list = append(list, benchmark{s.name, func(l *lab) { l.race(s, subscription) }})
	}
	return list
}

// A follower has copied a source, and catches up with it on request until the target meets a condition.
type follower struct {
	name    string
	target  *database
	catchUp func(condition string) sample
}

// The last transaction of the work adds a row here.
const finishLine = "CREATE TABLE finish (id int PRIMARY KEY)"

// race lets pontoon and a peer catch up on the same WAL.
func (l *lab) race(s scenario, peer func(source *database, tables string) follower) {
	c := contest{work: s.title}
	for range l.rounds {
		source := l.create(l.source, s.tables, finishLine, l.scaled(s.rows), "SET synchronous_commit = off", "VACUUM ANALYZE")
		followers := []follower{pontoon(source, nil), peer(source, s.tables)}
		source.exec(l.scaled(s.work), "INSERT INTO finish VALUES (1)", "CHECKPOINT")
		want := source.digest()
		var contenders []contender
		for _, f := range followers {
			f.target.exec(s.inTarget)
			contenders = append(contenders, contender{f.name, func() sample {
				defer f.target.wantDigest(want)
				return f.catchUp("EXISTS (TABLE finish)")
			}})
		}
		c.round(contenders...)
		l.clear()
	}
	c.report()
}

// pontoon follows a source. Via, unless nil, changes the target's address.
func pontoon(source *database, via func(url string) string) follower {
	target := source.create(source.target)
	if via != nil {
		target.url = via(target.url)
	}
	m := source.between(source, target)
	m.load()
	target.exec("VACUUM")
	return follower{"pontoon", target, func(condition string) sample { return m.catchUp(target, condition) }}
}

func subscription(source *database, tables string) follower {
	target := source.create(source.target, tables, finishLine)
	subscribe(source, target)
	disable := func() {
		target.exec("ALTER SUBSCRIPTION " + target.name + " DISABLE")
		target.await("NOT EXISTS (SELECT FROM pg_stat_subscription WHERE pid IS NOT NULL)")
	}
	disable()
	target.exec("VACUUM ANALYZE")
	return follower{"subscription", target, func(condition string) sample {
		defer disable()
		target.exec("CHECKPOINT")
		return target.measure(func() {
			target.exec("ALTER SUBSCRIPTION " + target.name + " ENABLE")
			target.await(condition)
		})
	}}
}

// subscribe returns once the tables are copied.
func subscribe(source, target *database) {
	source.exec("CREATE PUBLICATION " + target.name + " FOR TABLES IN SCHEMA public")
	target.exec(fmt.Sprintf("CREATE SUBSCRIPTION %s CONNECTION '%s' PUBLICATION %[1]s WITH (binary = true)", target.name, source.url))
	// A table is ready only once the stream has moved, so the source is nudged.
	for !target.holds("NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate NOT IN ('r', 's'))") {
		source.exec("SELECT pg_logical_emit_message(true, 'bench', ''), pg_sleep(0.02)")
	}
}
