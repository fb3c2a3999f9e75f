package messages

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/system/datahub/datahubtest"
)

// newService returns a database whose user has no right beyond owning it.
func newService(t *testing.T) string {
	db := pgtest.New(t)
	name := db.Lines("SELECT current_database()")[0]
	db.Exec(fmt.Sprintf("CREATE ROLE keeper_%[1]s; ALTER DATABASE %[1]s OWNER TO keeper_%[1]s; ALTER DATABASE %[1]s SET role = keeper_%[1]s", name))
	return db.URL
}

func difference(t *testing.T, s *system, source *pgtest.DB, table string, columns ...string) error {
	want := slices.Sorted(slices.Values(source.Lines("SELECT " + strings.Join(columns, ", ") + " FROM " + table)))
	if got := s.replay(t, table, columns...); !slices.Equal(got, want) {
		return fmt.Errorf("the messages of %s give %d rows, and the source has %d, or others", table, len(got), len(want))
	}
	return nil
}

func TestReplayGivesTheSourcesTablesDespiteKills(t *testing.T) {
	for name, open := range systems {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := open(t)
			source := pgtest.New(t, `
				CREATE TABLE orders (id integer PRIMARY KEY, amount numeric, note text, body text);
				INSERT INTO orders SELECT n, n * 1000000000000000000.000001, 'note "' || n FROM generate_series(1, 2000) n;
				UPDATE orders SET body = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n) WHERE id = 2;
				CREATE TABLE visits (day integer, page text);
				INSERT INTO visits SELECT n % 7, 'home' FROM generate_series(1, 2000) n;
				CREATE TABLE carts (id integer PRIMARY KEY); INSERT INTO carts VALUES (1), (2), (3);
				INSERT INTO orders VALUES (7000, 0, repeat('x', 50000)); INSERT INTO visits VALUES (3, repeat('x', 50000))`)
			file := s.lines(source.URL, newService(t), "partition: hash, max_message: 40KB")
			differences := func() error {
				return errors.Join(difference(t, s, source, "orders", "id", "amount", "note", "body"),
					difference(t, s, source, "visits", "day", "page"), difference(t, s, source, "carts", "id"))
			}
			awaitMore := func(run *harness.Process, table string, than int) {
				harness.Await(t, func() error {
					if n := len(s.read(table)); n <= than {
						return fmt.Errorf("%s has %d messages", table, n)
					}
					return nil
				}, run)
			}

			// The oversized rows hold the load up, with the others of their chunks sent.
			m := harness.New(t, file, "window: 500")
			run := m.Start("run")
			awaitMore(run, "orders", 1000)
			awaitMore(run, "visits", 1000)
			run.Kill()
			source.Exec(`DELETE FROM orders WHERE id % 5 = 0; UPDATE orders SET note = NULL WHERE id < 50; DELETE FROM visits WHERE day = 3`)

			run = m.Start("run")
			harness.Await(t, differences, run)
			sent := len(s.read("orders"))
			source.Exec(`UPDATE orders SET amount = amount + 1; UPDATE orders SET id = -id WHERE id < 100; INSERT INTO visits VALUES (9, NULL), (9, NULL)`)
			source.Exec(`TRUNCATE carts; INSERT INTO carts VALUES (4); UPDATE visits SET page = 'shop' WHERE day = 1; UPDATE orders SET amount = 0 WHERE id > 1000`)
			awaitMore(run, "orders", sent)
			run.Kill()

			source.Exec(`DELETE FROM orders WHERE id > 1500; ALTER TABLE carts ADD coupon text; INSERT INTO carts VALUES (5, 'free')`)
			m.Must("run", "--until", "caught-up")
			check(t, errors.Join(differences(), difference(t, s, source, "carts", "id", "coupon")))
			if listed := m.Must("topics", strings.ToUpper(s.prefix+"ca")); !strings.EqualFold(strings.TrimSpace(listed), s.prefix+"carts") {
				t.Errorf("the topics are %s", listed)
			}
		})
	}
}

func TestTuplesFollowNewColumnsAndStopAtAnOversizedRow(t *testing.T) {
	t.Parallel()
	hub := datahubtest.New(t)
	source := pgtest.New(t, `CREATE TABLE orders (id integer PRIMARY KEY, note text, card text, at timestamptz);
		INSERT INTO orders VALUES (1, 'loaded', 'secret', '1970-01-01 00:00:01.000002+00')`)
	m := harness.New(t, fmt.Sprintf("source: {url: %q}\nservice: {url: %q}\ntarget: {url: %q, format: DTSCompatible}", source.URL, newService(t), hub.URL),
		"tables: [{match: public.orders, columns: {card: {exclude: true}}}]")
	run := m.Start("run")
	await := func(want ...string) {
		harness.Await(t, func() error {
			var got []string
			for _, r := range datahubtest.Read(t, hub.URL, "Topic_public_orders") {
				f := r.Fields
				got = append(got, strings.Join([]string{f["dts_operation_flag"] + f["dts_before_flag"] + f["dts_after_flag"], f["dts_id"], f["dts_note"], f["dts_card"], f["dts_at"], f["dts_extra"]}, "|"))
			}
			if !slices.Equal(got, want) {
				return fmt.Errorf("the topic holds %q", got)
			}
			return nil
		}, run)
	}
	await("FNY|1|loaded||1000002|")
	m.AwaitLoad(run)

	source.Exec(`ALTER TABLE orders ADD extra integer; UPDATE orders SET extra = 7;
		INSERT INTO orders (id, note) VALUES (2, repeat('x', 1100000)), (3, 'after')`)
	incident := m.AwaitIncident(run)
	if status := m.Must("status", "--json"); !strings.Contains(status, "(id)=(2)") || !strings.Contains(status, "max_message") {
		t.Fatalf("the status does not name the row and the limit: %s", status)
	}
	m.Must("decide", incident, "skip")
	await("FNY|1|loaded||1000002|", "UYN|1|loaded||1000002|", "UNY|1|loaded||1000002|7", "INY|3|after|||")

	source.Exec(`DROP TABLE orders; CREATE TABLE orders (id integer PRIMARY KEY, card text); INSERT INTO orders VALUES (4, 'secret')`)
	await("FNY|1|loaded||1000002|", "UYN|1|loaded||1000002|", "UNY|1|loaded||1000002|7", "INY|3|after|||", "TNN|||||", "FNY|4||||")
}
