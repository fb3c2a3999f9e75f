package ddl

import (
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestAnUpdateInANewKeylessPartitionIsAnIncidentThatAReloadMends(t *testing.T) {
	source := pgtest.New(t, `CREATE TABLE t (id int PRIMARY KEY);
		CREATE TABLE logs (day int, line text) PARTITION BY LIST (day);
		CREATE TABLE logs_1 PARTITION OF logs FOR VALUES IN (1); INSERT INTO logs VALUES (1, 'loaded')`)
	target := pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	run := m.Start("run")
	m.AwaitLoad(run)

	source.Exec(`CREATE TABLE logs_2 PARTITION OF logs FOR VALUES IN (2); INSERT INTO logs VALUES (2, 'a'), (2, 'a'), (2, 'b');
		UPDATE logs SET line = 'unseen' WHERE line = 'a'; DELETE FROM logs WHERE line = 'b'; INSERT INTO t VALUES (1)`)
	id := m.AwaitIncident(run)
	if status := m.Must("status"); !strings.Contains(status, "public.logs") || !strings.Contains(status, "decide park, and then reload") {
		t.Fatalf("the status names no table or no remedy:\n%s", status)
	}
	target.Want("SELECT line FROM logs UNION ALL SELECT id::text FROM t", "loaded")

	m.Must("decide", id, "park")
	harness.AwaitLines(t, target, run, "TABLE t", "1")
	m.Must("reload", "public.logs")
	harness.WantEqual(t, source, target)

	source.Exec("UPDATE logs SET line = 'seen'")
	harness.AwaitEqual(t, source, target, run)
	m.Must("cutover", "--no-fallback")
	run.Want(0)
	m.Must("finish", "--yes")
	source.Want("SELECT tgname FROM pg_trigger")
}
