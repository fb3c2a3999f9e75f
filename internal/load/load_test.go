package load_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/load"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/stream"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
	"github.com/pontoon-db/pontoon/internal/system/postgres/apply"
	"github.com/pontoon-db/pontoon/internal/system/postgres/logical"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A rig loads one real database into another, in chunks of 100 ids.
type rig struct {
	change.Database
	t              *testing.T
	source, target *pgtest.DB
	job            stream.Job
	// beforeChunk may write to the source, and may fail the read.
	beforeChunk func(table string, chunk int) error
	reads       []string
	raw         bool // lets chunks pass undecoded
	decide      func(*change.Incident) change.Decision
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, source, target string) *rig {
	ctx := t.Context()
	r := &rig{t: t, source: pgtest.New(t, source), target: pgtest.New(t, target)}
	settings := &config.Settings{Name: strings.ToLower(t.Name()), Service: config.Service{Schema: "state"}}
	settings.Name = regexp.MustCompile(`\W`).ReplaceAllString(settings.Name[max(len(settings.Name)-40, 0):], "_")
	database := must(postgres.Open(ctx, r.source.URL, settings.Name))
	sink := must(apply.Open(ctx, apply.Options{URL: r.target.URL, Name: settings.Name, Schema: "state"}))
	owner := must(sink.Own(ctx, change.Claim{Copy: "copy"}))
	t.Cleanup(func() {
		_ = owner.Close() // it may have been displaced
		r.check(errors.Join(sink.Close(), database.Close()))
	})
	makePlan := func() *plan.Plan {
		return plan.Make(settings, must(plan.Describe(ctx, settings, database)), must(sink.Catalog(ctx, plan.Chosen(settings))), sink.Naming())
	}
	r.check(owner.Schema().Create(ctx, makePlan().Missing))
	r.Database = database
	r.job = stream.Job{Plan: makePlan(), Capture: logical.New(database, t.TempDir()), Owner: owner, Operator: r, Slots: 1, Window: 1000, SpoolDir: t.TempDir()}
	r.check(stream.Begin(ctx, r.job))
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) load() error {
	j := r.job
	return load.New(load.Job{Plan: j.Plan, Database: r, Capture: j.Capture, Owner: j.Owner, Operator: r, Parallel: 1, SpoolDir: j.SpoolDir}).Run(r.t.Context())
}

// finish builds the indexes, catches up, and compares the tables.
func (r *rig) finish(tables ...string) {
	r.t.Helper()
	r.check(r.job.Owner.Schema().BuildIndexes(r.t.Context(), 2))
	s := stream.New(r.job)
	s.Stop()
	r.check(s.Run(r.t.Context()))
	for _, table := range tables {
		digest := "SELECT count(*), md5(string_agg(t::text, ',' ORDER BY t::text)) FROM " + table + " t"
		r.target.Want(digest, r.source.Lines(digest)...)
	}
}

func (r *rig) Report(_ context.Context, incident *change.Incident) (int64, change.Decision, error) {
	if r.decide == nil {
		return 0, change.Undecided, fmt.Errorf("%w %s: %s", &incident.Fault, incident.Key, incident.Message)
	}
	return 1, r.decide(incident), nil
}

func (*rig) Await(context.Context, int64) (change.Decision, error) { return change.Repeat, nil }

func (r *rig) Snapshot(ctx context.Context, pairs []*change.Pair) (change.Snapshot, error) {
	snapshot, err := r.Database.Snapshot(ctx, pairs)
	return smallChunks{snapshot, r}, err
}

type smallChunks struct {
	change.Snapshot
	rig *rig
}

var chunks = []change.Chunk{
	`{"columns":["id"],"to":["100"]}`, `{"columns":["id"],"from":["100"],"to":["200"]}`, `{"columns":["id"],"from":["200"]}`,
}

func (s smallChunks) RawFormat(pair *change.Pair) string {
	if !s.rig.raw {
		return ""
	}
	return s.Snapshot.(change.RawSnapshot).RawFormat(pair)
}

func (s smallChunks) ReadRaw(ctx context.Context, pair *change.Pair, chunk change.Chunk, emit func([]byte, int) error) error {
	s.rig.reads = append(s.rig.reads, "raw")
	return s.Snapshot.(change.RawSnapshot).ReadRaw(ctx, pair, chunk, emit)
}

func (smallChunks) Split(context.Context, *change.Pair) ([]change.Chunk, error) { return chunks, nil }

func (s smallChunks) Read(ctx context.Context, pair *change.Pair, rows change.Selection, emit func(*change.Batch) error) error {
	if table, chunk := pair.Source.Name.Name, slices.Index(chunks, rows.Chunks[0]); rows.Keys == nil {
		if s.rig.beforeChunk != nil {
			if err := s.rig.beforeChunk(table, chunk); err != nil {
				return err
			}
		}
		s.rig.reads = append(s.rig.reads, fmt.Sprint(table, chunk))
	}
	return s.Snapshot.Read(ctx, pair, rows, emit)
}

// interrupt runs SQL on the source before one chunk, whose read then fails, once.
func (r *rig) interrupt(table string, chunk int, sql string, cause error) {
	r.beforeChunk = func(t string, c int) error {
		if t != table || c != chunk {
			return nil
		}
		r.beforeChunk = nil
		r.source.Exec(sql)
		return cause
	}
}

func (r *rig) wantReads(want string) {
	r.t.Helper()
	if got := strings.Join(r.reads, " "); got != want {
		r.t.Fatalf("the chunks read are %s, want %s", got, want)
	}
}

const (
	keyed = "CREATE TABLE a (id int PRIMARY KEY, code int UNIQUE); CREATE TABLE b (LIKE a INCLUDING ALL);"
	rows  = "INSERT INTO a SELECT g, g FROM generate_series(1, 300) g; INSERT INTO b TABLE a;"
)

func TestResumedLoadKeepsChunksAndRecopiesTouchedKeys(t *testing.T) {
	r := newRig(t, keyed+rows, "")
	crash := errors.New("crash")
	r.interrupt("b", 2, `UPDATE a SET code = -code WHERE id IN (1, 250); UPDATE b SET code = -code WHERE id IN (1, 250);
		UPDATE b SET id = 400 WHERE id = 2; UPDATE b SET id = 2 WHERE id = 251; DELETE FROM b WHERE id = 150; INSERT INTO b VALUES (0, 150)`, crash)
	if err := r.load(); !errors.Is(err, crash) {
		t.Fatal(err)
	}
	r.check(r.load())
	r.wantReads("a0 a1 a2 b0 b1 b2")
	if !load.Uneven(must(r.job.Owner.Loader().Tables(t.Context())), r.job.Owner.Slots()) {
		t.Fatal("tables loaded at two points count as even")
	}
	r.source.Exec("UPDATE b SET code = 0 WHERE id = 2")
	r.finish("a", "b")
	if load.Uneven(must(r.job.Owner.Loader().Tables(t.Context())), r.job.Owner.Slots()) {
		t.Fatal("the stream has passed both points, yet they count as uneven")
	}
}

func TestMoreTouchedKeysThanFitInMemoryMayTradeUniqueValues(t *testing.T) {
	r := newRig(t, keyed+"INSERT INTO a SELECT -g, g FROM generate_series(1, 60000) g", keyed)
	r.interrupt("a", 1, "UPDATE a SET code = -code; UPDATE a SET code = 60001 + code", change.ErrSnapshotLost)
	r.check(r.load())
	r.finish("a")
}

func TestKeylessOrTruncatedTableStartsAgain(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (id int, code int); CREATE TABLE b (id int PRIMARY KEY, code int);"+rows+"INSERT INTO a TABLE b", "")
	r.interrupt("a", 2, "DELETE FROM a WHERE ctid = '(0,1)'", errors.New("crash"))
	if r.load() == nil {
		t.Fatal("the load did not fail")
	}
	r.interrupt("b", 1, "UPDATE a SET code = 0 WHERE id = 2", errors.New("crash"))
	if r.load() == nil {
		t.Fatal("the load did not fail")
	}
	r.source.Exec("TRUNCATE b; INSERT INTO b VALUES (7, 7)")
	r.check(r.load())
	r.wantReads("a0 a1 a0 a1 a2 b0 b0 b1 b2")
	r.finish("a", "b")
}

func TestLoadGivesUpOnASnapshotThatNeverLasts(t *testing.T) {
	r := newRig(t, keyed+rows, "")
	r.beforeChunk = func(string, int) error { return change.ErrSnapshotLost }
	if _, ok := errors.AsType[*change.Refusal](r.load()); !ok {
		t.Fatal("the load did not refuse")
	}
}

func TestLoadNeverOverwritesRowsOfOthers(t *testing.T) {
	r := newRig(t, keyed+rows, keyed+"INSERT INTO b VALUES (1, 9)")
	if _, ok := errors.AsType[*change.Refusal](r.load()); !ok {
		t.Fatal("the load did not refuse")
	}
	r.target.Want("TABLE b", "1|9")
}

func TestBadRowOfALoadIsNamedAndCanBeSkipped(t *testing.T) {
	r := newRig(t, keyed+rows, keyed+"ALTER TABLE a ADD CHECK (id <> 42), ADD CONSTRAINT mended CHECK (id <> 142)")
	var keys []string
	r.raw = true
	r.decide = func(incident *change.Incident) change.Decision {
		if keys = append(keys, incident.Key); incident.Constraint != "mended" {
			return change.Skip
		}
		r.decide = nil
		go r.target.Exec("ALTER TABLE a DROP CONSTRAINT mended")
		for len(r.target.Lines("SELECT 1 FROM pg_locks WHERE relation = 'a'::regclass AND NOT granted")) == 0 {
			time.Sleep(time.Millisecond)
		}
		return change.Undecided
	}
	r.check(r.load())
	r.target.Want("SELECT count(*), count(*) FILTER (WHERE id = 42) FROM a", "299|0")
	r.wantReads("raw a0 raw a1 raw raw raw raw raw")
	if got := strings.Join(keys, " "); got != "(id)=(42) (id)=(142)" {
		t.Fatalf("the incidents name %s", got)
	}
}
