// Package ddl alters tables under the built binary.
package ddl

import (
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestDDLSurvivesKillsBeforeAtAndAfterIt(t *testing.T) {
	source := pgtest.New(t, "CREATE TABLE t (id int PRIMARY KEY, old text); INSERT INTO t VALUES (0, 'loaded')")
	target := pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	run := m.Start("run")
	m.AwaitLoad(run)
	source.Exec("INSERT INTO t VALUES (1, 'a'); ALTER TABLE t ADD flag char(1) NOT NULL DEFAULT 'Y'; INSERT INTO t VALUES (2, 'b')")
	const rows = "SELECT t::text FROM t ORDER BY id"
	harness.AwaitLines(t, target, run, rows, "(0,loaded,Y)", "(1,a,Y)", "(2,b,Y)")
	source.Exec("CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1); ALTER TABLE t ADD n int DEFAULT 7; INSERT INTO t VALUES (3, 'c')")
	harness.AwaitLines(t, target, run, "SELECT count(*) FROM t", "4")
	source.Exec("ALTER TABLE t ADD m int; INSERT INTO t VALUES (4, 'd')")
	run.Kill()

	source.Exec("ALTER TABLE t DROP old; INSERT INTO t VALUES (5)")
	run = m.Start("run")
	id := m.AwaitIncident(run)
	const fix = `ALTER TABLE "public"."t" DROP "old";`
	if status := m.Must("status"); !strings.Contains(status, fix) {
		t.Fatalf("the status does not show the statement:\n%s", status)
	}
	if said := m.Want(1, "verify"); !strings.Contains(said, "while incident "+id+" waits") {
		t.Fatalf("verify says:\n%s", said)
	}
	target.Want("SELECT max(id) FROM t", "4")
	target.Exec(fix)
	run.Kill()

	// No row follows these, so only the planned stop can notice them.
	source.Exec("INSERT INTO fresh VALUES (2); ALTER TABLE fresh ADD label text DEFAULT 'x'")
	m.Must("decide", id, "repeat")
	m.Must("run", "--until", "caught-up")
	harness.WantEqual(t, source, target)
}

func TestWithoutALoadAReloadBringsTheFirstRowsOfANewTable(t *testing.T) {
	source, target := pgtest.New(t, "CREATE TABLE t (id int PRIMARY KEY)"), pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL, "load: {skip: true}")
	run := m.Start("run")
	m.AwaitLoad(run)
	source.Exec("CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)")
	harness.AwaitLines(t, target, run, "SELECT ora_table FROM pontoon_"+m.Name+".ora2pg_tab ORDER BY 1", "fresh", "t")

	m.Must("reload", "public.fresh")

	source.Exec("INSERT INTO fresh VALUES (2)")
	harness.AwaitEqual(t, source, target, run)
}
