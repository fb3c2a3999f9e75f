package cutover

import (
	"fmt"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestTriggersTellTheWayBacksWritesFromTheApplications(t *testing.T) {
	t.Parallel()
	source, target := pgtest.New(t, shop), pgtest.New(t)
	m := harness.New(t, fmt.Sprintf("source: {url: %q, capture: trigger}\ntarget: {url: %q}", source.URL, target.URL))
	run := m.Start("run")
	m.AwaitLoad(run)
	m.Must("cutover", "--fallback")
	target.Exec("INSERT INTO customers DEFAULT VALUES")
	harness.AwaitEqual(t, source, target, run)

	source.Exec("INSERT INTO audit VALUES ('stray')")
	harness.AwaitLines(t, target, run, "SELECT alarm->>'tables' FROM pontoon_"+m.Name+".pontoon_migration", `["public.audit"]`)
}

func TestALateDeleteInANewKeylessPartitionRaisesTheAlarm(t *testing.T) {
	t.Parallel()
	source, target := pgtest.New(t, "CREATE TABLE logs (day int) PARTITION BY LIST (day)"), pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	m.Must("run", "--until", "loaded")
	m.Must("cutover", "--no-fallback")
	source.Exec("CREATE TABLE logs_1 AS SELECT 1 AS day; ALTER TABLE logs ATTACH PARTITION logs_1 FOR VALUES IN (1); DELETE FROM logs")
	wantText(t, m.Must("finish", "--yes"), "ALARM", "public.logs")
}
