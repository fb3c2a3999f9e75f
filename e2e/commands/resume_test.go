package commands

import (
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestARunOutwaitsAKilledOwnerWhoseConnectionStaysOpen(t *testing.T) {
	source, target := pgtest.New(t, "CREATE TABLE t (id int PRIMARY KEY)"), pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	m.Must("run", "--until", "loaded")
	source.Exec("INSERT INTO t VALUES (1)")
	ghost, err := target.Pool.Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer ghost.Release()
	if _, err := ghost.Exec(t.Context(), `SET application_name = ghost; UPDATE pontoon_`+m.Name+`.pontoon_owner
		SET copy = 'killed', token = 'ghost', pid = pg_backend_pid(), alive_at = now() - interval '6 s'`); err != nil {
		t.Fatal(err)
	}

	m.Must("run", "--until", "caught-up")
	target.Want("TABLE t", "1")
}

func TestAResumingRunClaimsTheTargetOnceAndLetsGoOfIt(t *testing.T) {
	source, target := pgtest.New(t, "CREATE TABLE t (id int PRIMARY KEY)"), pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	m.Must("run", "--until", "loaded")
	schema := "pontoon_" + m.Name
	target.Exec(`CREATE TABLE ` + schema + `.claims (token text);
		CREATE FUNCTION ` + schema + `.note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO ` + schema + `.claims VALUES (new.token); RETURN NULL; END';
		CREATE TRIGGER note AFTER UPDATE OF token ON ` + schema + `.pontoon_owner FOR EACH ROW EXECUTE FUNCTION ` + schema + `.note()`)

	for _, until := range []string{"loaded", "caught-up"} {
		target.Exec("TRUNCATE " + schema + ".claims")
		m.Must("run", "--until", until)
		target.Want("SELECT count(*) FROM "+schema+".claims", "1")
		target.Want("SELECT alive_at::text FROM "+schema+".pontoon_owner", "-infinity")
	}
}
