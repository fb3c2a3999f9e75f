package cutover

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/change/changetest"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

func TestAwkwardNamesGoThereAndBackOverTLSWithOnlyTheDocumentedGrants(t *testing.T) {
	manual, err := os.ReadFile("../../docs/postgresql.md")
	if err != nil {
		t.Fatal(err)
	}
	grants := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	spell := strings.NewReplacer("{name}", postgres.Quote(changetest.Awkward), "{text}", postgres.Literal(changetest.Awkward)).Replace
	server := pgtest.Server(t, "fsync=off")
	source := pgtest.NewOn(t, server, shop, sale, spell(`CREATE TABLE {name} ({name} serial PRIMARY KEY, parent int REFERENCES {name}, note text DEFAULT {text});
		INSERT INTO {name} DEFAULT VALUES`))
	target := pgtest.NewOn(t, server)
	encrypted, err := url.Parse(source.Encrypt())
	if err != nil {
		t.Fatal(err)
	}
	const password = "p@ss#w$rd/ž?x=1"
	login := func(db *pgtest.DB, user string) (address string, grant func(block int)) {
		db.Exec("CREATE ROLE " + postgres.Quote(user) + " LOGIN PASSWORD " + postgres.Literal(password))
		name := db.Lines("SELECT current_database()")[0]
		return fmt.Sprintf("postgres://%s:${PASSWORD}@%s/%s?%s", url.User(user), encrypted.Host, name, encrypted.RawQuery), func(block int) {
			db.Exec(strings.NewReplacer("migrator", postgres.Quote(user), "shop", name).Replace(grants[block][1]))
		}
	}
	from, grantOnSource := login(source, "from "+changetest.Awkward)
	to, grantOnTarget := login(target, "to "+changetest.Awkward)
	m := harness.Between(t, from, to)
	m.Env = []string{"PASSWORD=" + password}
	script := func(name string) string { return filepath.Join(m.Dir, m.Name+"-scripts", name) }
	write := spell(sale + "; INSERT INTO {name} (parent) VALUES (1); UPDATE {name} SET note = note || {text}")

	grantOnSource(0)
	grantOnTarget(1)
	m.Must("scripts")
	source.RunFile(script("source-setup.sql"))
	run := m.Start("run")
	m.AwaitLoad(run)
	harness.WantEqual(t, source, target)
	source.Exec(write + "; TRUNCATE audit")
	m.Must("verify")

	grantOnSource(2)
	grantOnTarget(3)
	grantOnSource(4)
	m.Must("cutover", "--fallback", "--fence")
	harness.WantEqual(t, source, target)
	m.Must("history", "--report", "sign-off.html")
	if page, _ := os.ReadFile(filepath.Join(m.Dir, "sign-off.html")); strings.Contains(string(page), "<b>ž") || !strings.Contains(string(page), "&lt;b&gt;ž") {
		t.Errorf("the table's name is not text in:\n%s", page)
	}
	target.Exec(write)
	m.Must("fallback", "--fence")
	if strings.Contains(run.Want(0), "w$rd") {
		t.Error("the password is in the log")
	}
	harness.WantEqual(t, source, target)

	source.RunFile(script("source-remove.sql"))
	m.Must("finish", "--yes")
	source.Exec(write)
	source.Want(`SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal`)
}
