package load_test

import (
	"context"
	"errors"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/load"
)

// Each row fills a page, so that an update moves it, and the table has three chunks.
const pagedRows = `CREATE TABLE a (id int PRIMARY KEY, code int UNIQUE, filler char(4200) DEFAULT '') WITH (autovacuum_enabled = off);
	ALTER TABLE a ALTER filler SET STORAGE PLAIN; INSERT INTO a SELECT -g, g FROM generate_series(1, 17000) g`

var errCrash = errors.New("crash")

// A paged source is divided as the real one would, and counts down the chunks that can be read.
type paged struct {
	change.Database
	left *int
}

type pagedSnapshot struct {
	change.Snapshot
	change.Pager
	left *int
}

func (p paged) Snapshot(ctx context.Context, pairs []*change.Pair) (change.Snapshot, error) {
	snapshot := must(p.Database.Snapshot(ctx, pairs))
	return pagedSnapshot{snapshot, snapshot.(change.Pager), p.left}, nil
}

func (s pagedSnapshot) Read(ctx context.Context, pair *change.Pair, rows change.Selection, emit func(*change.Batch) error) error {
	if rows.Keys == nil {
		if *s.left--; *s.left < 0 {
			return errCrash
		}
	}
	return s.Snapshot.Read(ctx, pair, rows, emit)
}

// loadPages crashes after so many chunks.
func (r *rig) loadPages(chunks int) error {
	j := r.job
	return load.New(load.Job{Plan: j.Plan, Database: paged{r.Database, &chunks}, Capture: j.Capture, Owner: j.Owner, Operator: r, Parallel: 1, SpoolDir: j.SpoolDir}).Run(r.t.Context())
}

func (r *rig) crashAfterFirstPages() {
	r.t.Helper()
	if err := r.loadPages(1); !errors.Is(err, errCrash) {
		r.t.Fatal(err)
	}
	r.target.Want("SELECT min(code), max(code) = count(*) FROM a", "1|t")
}

func TestResumedLoadFollowsRowsThatMoveBetweenPages(t *testing.T) {
	r := newRig(t, pagedRows, "")
	r.crashAfterFirstPages()
	r.source.Exec("UPDATE a SET code = code WHERE code = 1; UPDATE a SET id = 2 WHERE code = 2; DELETE FROM a WHERE code IN (3, 16000)")
	r.source.Exec("VACUUM (INDEX_CLEANUP ON) a")
	r.source.Exec("UPDATE a SET code = 3 WHERE code = 17000; INSERT INTO a VALUES (7, 0)")
	r.source.Want("SELECT code FROM a WHERE ctid < '(3,0)' ORDER BY 1", "0", "3")

	r.check(r.loadPages(2))

	r.finish("a")
}

func TestATableRewrittenBetweenRunsStartsAgain(t *testing.T) {
	r := newRig(t, pagedRows, "")
	r.crashAfterFirstPages()
	r.source.Exec("CLUSTER a USING a_pkey")

	r.check(r.loadPages(3))

	r.finish("a")
}

func TestATargetThatHasItsKeyIsFilledInRangesOfIt(t *testing.T) {
	r := newRig(t, pagedRows, "CREATE TABLE a (id int PRIMARY KEY, code int, filler char(4200))")

	if err := r.loadPages(1); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}

	r.target.Want("SELECT min(id), max(id) - min(id) + 1 = count(*) FROM a", "-17000|t")
}
