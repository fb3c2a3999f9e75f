package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch"
	"github.com/pontoon-db/pontoon/internal/scratch/mytest"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func intoMariaDB(t *testing.T) {
	t.Parallel()
	source, target, service := pgtest.New(t), mytest.New(t, scratch.MariaDB), pgtest.New(t)
	source.Exec(`CREATE TABLE people (id serial PRIMARY KEY, name text UNIQUE, paid numeric(8,2) DEFAULT 0, ok boolean DEFAULT true, seen timestamptz DEFAULT now(), facts jsonb);
		CREATE TABLE visits (person int REFERENCES people ON DELETE CASCADE, day date);
		INSERT INTO people (name, facts) SELECT 'p' || g, jsonb_build_object('n', g) FROM generate_series(1, 3000) g;
		INSERT INTO visits SELECT id, '2030-01-01' FROM people WHERE id < 9`)
	m := harness.Between(t, source.URL, target.URL, "service: {url: '"+service.URL+"'}")
	const people = "SELECT concat_ws('|', id, name, paid, tier) FROM people ORDER BY id"
	awaitEqual := func(run *harness.Process) {
		t.Helper()
		harness.Await(t, func() error {
			if _, err := target.Pool.Exec(people); err != nil {
				return err
			}
			if got, want := target.Lines(people), source.Lines(people); !slices.Equal(got, want) {
				return fmt.Errorf("the target's %d people are not the source's %d", len(got), len(want))
			}
			return nil
		}, run)
	}
	run := m.Start("run")
	m.AwaitLoad(run)
	source.Exec("UPDATE people SET paid = paid + 1.25; DELETE FROM people WHERE id % 7 = 0")
	run.Kill()
	source.Exec("ALTER TABLE people ADD tier text NOT NULL DEFAULT 'none'")
	source.Exec("INSERT INTO people (name, tier) VALUES ('P1', 'gold'), ('p1 ', 'gold'); SELECT setval('people_id_seq', 5000)")
	run = m.Start("run")
	awaitEqual(run)
	target.Exec("UPDATE people SET facts = NULL WHERE id = 1; DELETE FROM visits WHERE person = 2; INSERT INTO visits VALUES (3, NULL)")
	if report := m.Must("verify", "--repair"); strings.Count(report, "repaired ") < 2 {
		t.Fatal(report)
	}
	m.Must("cutover", "--fallback", "--fence")
	target.Exec("INSERT INTO people (name) VALUES ('new')")
	harness.AwaitLines(t, source, run, "SELECT id, ok, tier, abs(extract(epoch FROM now() - seen)) < 600 FROM people WHERE name = 'new'", "5001|t|none|t")
	m.Must("fallback", "--fence")
	source.Want("INSERT INTO people (name) VALUES ('back') RETURNING id", "5002")
}
