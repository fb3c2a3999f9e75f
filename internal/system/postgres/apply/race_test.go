package apply

import (
	"errors"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

const (
	steeredLines = "CREATE TABLE # " + tenantColumns + "(tenant, id)); CREATE INDEX ON # (id)"
	fiveLines    = "; INSERT INTO # SELECT 1, generate_series(1, 5), 0, 0"
)

func newLines(t *testing.T, define string) *pgtest.DB {
	t.Helper()
	return pgtest.New(t, strings.ReplaceAll(define+fiveLines, "#", "lines"))
}

// raced lets another session change line 2 and commit only once the work waits for it.
func raced(t *testing.T, db *pgtest.DB, work func() error) {
	t.Helper()
	other := openSession(t, db.URL)
	if err := other.run(t.Context(), []statement{control("UPDATE lines SET line = 7 WHERE id = 2")}); err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- work() }()
	awaitWaiters(db, "1")
	if err := errors.Join(other.run(t.Context(), []statement{control("COMMIT")}), <-done); err != nil {
		t.Fatal(err)
	}
}

func TestARowThatAnotherSessionChangesMeanwhileIsStillWritten(t *testing.T) {
	for name, c := range map[string]struct {
		define string
		noRow  change.NoRow
		op     change.Op
		ids    []int64
		want   string
	}{
		"updates":                      {steeredLines, change.NoRowStops, change.Update, []int64{1, 2}, "105 275 300 400 500"},
		"a lone update":                {steeredLines, change.NoRowStops, change.Update, []int64{2}, "100 275 300 400 500"},
		"a lone delete":                {steeredLines, change.NoRowStops, change.Delete, []int64{2}, "100 300 400 500"},
		"under a trigger":              {steeredLines + triggered, change.NoRowStops, change.Update, []int64{1, 2}, "105 275 300 400 500"},
		"where rows may be missing":    {steeredLines, change.NoRowPasses, change.Delete, []int64{2, 9}, "100 300 400 500"},
		"the same, under a trigger":    {steeredLines + triggered, change.NoRowPasses, change.Delete, []int64{2, 9}, "100 300 400 500"},
		"where triggers count":         {steeredLines + triggered, change.NoRowCounted, change.Delete, []int64{2}, "100 300 400 500"},
		"a range beside another index": {"CREATE TABLE # " + tenantColumns + "(id)); CREATE INDEX ON # (n, id)", change.NoRowStops, change.Delete, []int64{1, 2, 3, 4}, "500"},
	} {
		t.Run(name, func(t *testing.T) {
			db, ctx := newLines(t, c.define), t.Context()
			o, tables, pairs := own(t, db)
			pairs[0].NoRow = c.noRow
			s, err := o.Sink(ctx, pairs, []string{"slot1"})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			var changes []change.Change
			for _, id := range c.ids {
				values := row(1, id, 0, 5)
				values[2] = change.Value{}
				if changes = append(changes, change.Change{Op: c.op, Table: tables["lines"], Old: values}); c.op == change.Update {
					changes[len(changes)-1].New = values
				}
			}

			raced(t, db, func() error { return errors.Join(s.Prepare(changes)(ctx), s.Commit(ctx, &change.Event{Position: "1"})) })

			db.Want("SELECT string_agg(concat(id, line, n), ' ' ORDER BY id) FROM lines", c.want)
		})
	}
}

func TestALoadForgetsARowThatAnotherSessionChangesMeanwhile(t *testing.T) {
	for name, define := range map[string]string{
		"beside another index":    steeredLines,
		"before the key is built": "CREATE TABLE # (tenant int, id int, line int, n int)",
	} {
		t.Run(name, func(t *testing.T) {
			db, ctx := newLines(t, define), t.Context()
			o, _, pairs := own(t, db)
			pairs[0].Key, pairs[0].Keyless = []int{0, 1}, false
			w, err := o.Loader().Amend(ctx)
			if err != nil {
				t.Fatal(err)
			}
			defer w.Close()

			raced(t, db, func() error {
				return errors.Join(w.Forget(ctx, pairs[0], [][]change.Value{row(1, 1), row(1, 2)}), w.Commit(ctx))
			})

			db.Want("SELECT id FROM lines ORDER BY id", "3", "4", "5")
		})
	}
}
