package apply

import (
	"errors"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

const (
	steeredLines  = "CREATE TABLE # " + tenantColumns + "(tenant, id)); CREATE INDEX ON # (id)"
	numberedLines = "CREATE TABLE # " + tenantColumns + "(id)); CREATE INDEX ON # (n, id)"
	fiveLines     = "; INSERT INTO # SELECT 1, generate_series(1, 5), 0, 0"
)

func newLines(t *testing.T, define string) *pgtest.DB {
	t.Helper()
	return pgtest.New(t, strings.ReplaceAll(define+fiveLines, "#", "lines"))
}

// raced lets another session change line 2 and commit only once the work waits for it.
func raced(t *testing.T, db *pgtest.DB, set string, work func() error) error {
	t.Helper()
	other := openSession(t, db.URL)
	if err := other.run(t.Context(), []statement{control("UPDATE lines SET " + set + " WHERE id = 2")}); err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- work() }()
	awaitWaiters(db, "1")
	if err := other.run(t.Context(), []statement{control("COMMIT")}); err != nil {
		t.Fatal(err)
	}
	return <-done
}

// write commits changes to lines, which set n to 5 if they are updates.
func write(t *testing.T, db *pgtest.DB, noRow change.NoRow, op change.Op, ids ...int64) func() error {
	t.Helper()
	s, pairs := openSink(t, db, func(pair *change.Pair) { pair.NoRow = noRow })
	var changes []change.Change
	for _, id := range ids {
		c := change.Change{Op: op, Table: pairs[0].Source, Old: row(1, id, 0, 5)}
		if c.Old[2] = (change.Value{}); op == change.Update {
			c.New = c.Old
		}
		changes = append(changes, c)
	}
	return func() error { return commit(t, s, changes...) }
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
		"a range beside another index": {numberedLines, change.NoRowStops, change.Delete, []int64{1, 2, 3, 4}, "500"},
	} {
		t.Run(name, func(t *testing.T) {
			db := newLines(t, c.define)

			if err := raced(t, db, "line = 7", write(t, db, c.noRow, c.op, c.ids...)); err != nil {
				t.Fatal(err)
			}

			db.Want("SELECT string_agg(concat(id, line, n), ' ' ORDER BY id) FROM lines", c.want)
		})
	}
}

func TestARowThatAnotherSessionGivesAnotherKeyMeanwhileIsMissing(t *testing.T) {
	for name, ids := range map[string][]int64{"alone": {2}, "in a set": {2, 4}, "in a range": {1, 2, 3, 4}} {
		t.Run(name, func(t *testing.T) {
			db := newLines(t, numberedLines)

			err := raced(t, db, "id = 99", write(t, db, change.NoRowStops, change.Delete, ids...))

			if _, ok := errors.AsType[*change.Fault](err); !ok {
				t.Errorf("got %v", err)
			}
			db.Want("SELECT max(id) FROM lines", "99")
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

			err = raced(t, db, "line = 7", func() error { return w.Forget(ctx, pairs[0], [][]change.Value{row(1, 1), row(1, 2)}) })

			if err := errors.Join(err, w.Commit(ctx)); err != nil {
				t.Fatal(err)
			}
			db.Want("SELECT id FROM lines ORDER BY id", "3", "4", "5")
		})
	}
}

func TestARowThatAnotherSessionChangesMeanwhileIsHeldAsItNowIs(t *testing.T) {
	db := newLines(t, steeredLines)
	s, pairs := openSink(t, db, func(*change.Pair) {})
	var held [][]change.Value

	err := raced(t, db, "line = 7", func() (err error) {
		held, err = s.Hold(t.Context(), pairs[0], [][]change.Value{row(1, 9), row(1, 2)})
		return err
	})

	if err != nil || held[0] != nil || held[1] == nil || held[1][2].N != 7 {
		t.Errorf("got %v, %v", held, err)
	}
	db.Want("SELECT id FROM lines ORDER BY 1 FOR KEY SHARE SKIP LOCKED", "1", "3", "4", "5")
}
