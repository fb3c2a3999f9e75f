package ledger

import (
	"net/url"
	"path/filepath"
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestAUserWhoMayOnlyCreateTablesInTheSchemaGetsMissingOnesBack(t *testing.T) {
	db := pgtest.New(t, `CREATE SCHEMA "Theirs"; CREATE USER modest PASSWORD 'modest'; GRANT USAGE, CREATE ON SCHEMA "Theirs" TO modest`)
	address, _ := url.Parse(db.URL)
	address.User = url.UserPassword("modest", "modest")
	settings := &config.Settings{Name: "shop", Path: filepath.Join(t.TempDir(), "a.json"), Syncx: &config.Syncx{}}
	settings.Service = config.Service{URL: address.String(), Schema: "Theirs"}
	for _, run := range []string{"one", "two"} {
		db.Exec(`DROP TABLE IF EXISTS "Theirs".ora2pg_proc, "Theirs".ora2pg_stats CASCADE`)
		l, err := Open(t.Context(), settings)
		must(t, err)
		must(t, l.Install(t.Context()))
		fixture{l, db, t}.begin(run)
		l.Close()
		// A session drops its temporary views as it ends, which could deadlock with dropping their tables.
		for len(db.Lines("SELECT pid FROM pg_stat_activity WHERE usename = 'modest'")) > 0 {
			time.Sleep(5 * time.Millisecond)
		}
	}
	db.Exec(`UPDATE "Theirs".ora2pg_proc SET command = 'PAUSE'`)
	db.Want(`SELECT command FROM "Theirs".pontoon_requests`, "PAUSE")
}
