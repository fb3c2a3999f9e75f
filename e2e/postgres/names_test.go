package postgres

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/change/changetest"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

func TestNamesAndValuesStayTextInEveryMode(t *testing.T) {
	spell := strings.NewReplacer("{table}", postgres.Quote(changetest.Awkward)+"."+postgres.Quote(changetest.Awkward),
		"{name}", postgres.Quote(changetest.Awkward), "{text}", postgres.Literal(changetest.Awkward)).Replace
	schema := spell(`CREATE SCHEMA {name}; CREATE TABLE {table} ({name} text PRIMARY KEY, note text); INSERT INTO {table} VALUES ({text}, {text}), ({text} || 1, '')`)
	changes := spell(`UPDATE {table} SET note = note || {text}; DELETE FROM {table} WHERE {name} = {text}; INSERT INTO {table} VALUES ({text} || 2, {text})`)
	script := func(m *harness.Migration, name string) string { return filepath.Join(m.Dir, m.Name+"-scripts", name) }

	t.Run("a snapshot, and a comparison's script", func(t *testing.T) {
		source, target := pgtest.New(t, schema), pgtest.New(t)
		ends := fmt.Sprintf("target: {url: %q}\nsource: {url: %q, capture: ", target.URL, source.URL)
		m := harness.New(t, ends+"none}")
		m.Must("run")
		source.Exec(changes)
		m.Write(ends+"diff}", "refresh: {script: true}")
		m.Must("run")
		target.RunFile(script(m, "differences.sql"))
		harness.WantEqual(t, source, target)
	})
	t.Run("triggers from the DBA's script, through a journal", func(t *testing.T) {
		source, target := pgtest.New(t, schema), pgtest.New(t)
		journal := "journal:" + filepath.Join(t.TempDir(), "žurnál 'a'")
		distributor := harness.New(t, fmt.Sprintf("source: {url: %q, capture: trigger}\ntarget: {url: %q}\nservice: {url: %q}", source.URL, journal, pgtest.New(t).URL))
		distributor.Must("scripts")
		source.RunFile(script(distributor, "source-setup.sql"))
		reading := distributor.Start("run")
		distributor.AwaitLoad(reading)
		applying := harness.Between(t, journal, target.URL).Start("run")
		harness.AwaitLines(t, target, applying, spell("SELECT count(*) FROM {table}"), "2")
		source.Exec(changes)
		harness.AwaitLines(t, target, applying, spell("TABLE {table} ORDER BY 1"), source.Lines(spell("TABLE {table} ORDER BY 1"))...)
	})
}
