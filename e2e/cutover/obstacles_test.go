package cutover

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func replicatingShop(t *testing.T) (source, target *pgtest.DB, m *harness.Migration, run *harness.Process) {
	source, target = pgtest.New(t, shop, sale), pgtest.New(t)
	m = harness.Between(t, source.URL, target.URL)
	run = m.Start("run")
	harness.AwaitLines(t, target, run, `SELECT phase FROM pontoon_`+m.Name+`.pontoon_migration`, "replicate")
	return source, target, m, run
}

func TestACutoverWaitsUndoesItselfResumesAndKeepsWatch(t *testing.T) {
	source, target, m, run := replicatingShop(t)
	service := "pontoon_" + m.Name

	target.Exec(`SET LOCAL session_replication_role = replica; INSERT INTO orders OVERRIDING SYSTEM VALUE VALUES (999, 999)`)
	wantText(t, m.Want(4, "cutover", "--no-fallback"), "NOT verified", "orders_customer_fkey")
	target.Exec(`DELETE FROM orders WHERE id = 999`)

	forgotten, err := source.Pool.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer forgotten.Rollback(t.Context()) //nolint:errcheck // it is committed below
	if _, err := forgotten.Exec(t.Context(), `SET LOCAL application_name = '<nightly>'; INSERT INTO audit VALUES ('late')`); err != nil {
		t.Fatal(err)
	}
	harness.AwaitLines(t, target, run, `SELECT diagnosis->'oldest_open_transaction'->>'owner' LIKE '%nightly%' FROM `+service+`.pontoon_run_facts`, "t")
	wantText(t, m.Must("status"), "bottleneck", "oldest log", "<nightly>")
	wantText(t, m.Want(4, "cutover", "--no-fallback", "--fence", "--deadline", "6s"), "deadline passed", "<nightly>")
	source.Exec(`INSERT INTO customers DEFAULT VALUES`)
	harness.AwaitEqual(t, source, target, run)

	killed := m.Start("cutover", "--no-fallback", "--fence")
	harness.AwaitLines(t, target, killed, `SELECT count(*) FROM `+service+`.pontoon_switches WHERE record->>'step' = 'waiting for writers'`, "1")
	killed.Kill()
	run.Kill()
	if err := forgotten.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	m.Must("cutover", "--no-fallback", "--fence")
	harness.WantEqual(t, source, target)
	target.Want(`INSERT INTO customers DEFAULT VALUES RETURNING id`, "23")

	source.Exec(`SET LOCAL session_replication_role = replica; INSERT INTO audit VALUES ('stray')`)
	wantText(t, m.Want(4, "cutover", "--no-fallback"), "ALARM", "1 change to public.audit")
	wantText(t, m.Must("status"), "ALARM")

	m.Must("history", "--report", "first.json", "--run", "1")
	m.Must("history", "--report", "last.html")
	var report struct {
		Counts struct {
			Rows int `json:"loaded_rows"`
		}
		Cutovers []struct{ Result string }
	}
	text, _ := os.ReadFile(filepath.Join(m.Dir, "first.json"))
	if err := json.Unmarshal(text, &report); err != nil || fmt.Sprint(report) != "{{21} [{undone} {undone} {undone}]}" {
		t.Errorf("the report is %s (%v)", text, err)
	}
	text, _ = os.ReadFile(filepath.Join(m.Dir, "last.html"))
	wantText(t, string(text), "&lt;nightly&gt;", "Alarm", "NOT verified")

	target.Exec(`CREATE TABLE notes AS SELECT 'not loaded' AS note`)
	wantText(t, m.Want(1, "reset"), "CUT OVER", "nothing was removed")
	target.Exec(`ALTER TABLE notes ADD about int DEFAULT 1 REFERENCES customers`)
	wantText(t, m.Want(1, "reset", "--yes"), "notes was not loaded", "notes_about_fkey")
	target.Exec(`UPDATE notes SET about = NULL`)
	wantText(t, m.Must("reset", "--yes"), "3 tables emptied")
	target.Want(`SELECT note FROM notes UNION ALL TABLE audit`, "not loaded")
	target.Exec(`DROP TABLE notes`)
	source.Exec(sale)
	m.Must("run", "--until", "loaded")
	harness.WantEqual(t, source, target)

	rehearsal := harness.New(t)
	rehearsal.Name = m.Name
	rehearsal.Write(fmt.Sprintf("source: {url: %q}\ntarget: {url: %q}", source.URL, pgtest.New(t).URL))
	const capture = `SELECT confirmed_flush_lsn, (SELECT count(*) FROM pg_publication_tables) FROM pg_replication_slots WHERE database = current_database()`
	before := source.Lines(capture)
	for _, command := range [][]string{{"run"}, {"finish", "--yes"}, {"reset", "--yes"}} {
		wantText(t, rehearsal.Want(1, command...), "feeds another target")
	}
	source.Want(capture, before[0])
}

func TestACutoverIsFollowedWhileItsRunReconnects(t *testing.T) {
	source, target, m, _ := replicatingShop(t)
	service := "pontoon_" + m.Name
	writer, err := source.Pool.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Rollback(t.Context()) //nolint:errcheck // it is committed below
	if _, err := writer.Exec(t.Context(), `INSERT INTO audit VALUES ('late')`); err != nil {
		t.Fatal(err)
	}
	first := m.Start("cutover", "--no-fallback")
	harness.AwaitLines(t, target, first, `SELECT record->>'step' FROM `+service+`.pontoon_switches`, "waiting for writers")

	attendance := `FROM pg_locks WHERE locktype = 'advisory' AND classid = '` + service + `.pontoon_runs'::regclass
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	target.Want(`SELECT pg_terminate_backend(pid, 10000) `+attendance, "t")
	second := m.Start("cutover", "--no-fallback")
	harness.AwaitLines(t, target, first, `SELECT count(*) `+attendance, "1")
	if err := writer.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}

	wantText(t, first.Want(0), "is cut over")
	wantText(t, second.Want(0), "is cut over")
	harness.WantEqual(t, source, target)
}
