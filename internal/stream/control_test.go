package stream_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/stream"
)

// A live is a running stream whose script can still grow, and whose incidents wait for decisions.
type live struct {
	*rig
	stream    *stream.Stream
	feed      chan []change.Change
	decisions chan change.Decision
	reads     atomic.Int64
	ended     func() error
	cancel    func()
}

func (r *rig) goLive(adjust func(*stream.Job)) *live {
	owner, err := r.own("copy")
	r.must(err)
	l := &live{rig: r, feed: make(chan []change.Change, 100), decisions: make(chan change.Decision, 1)}
	l.feed <- slices.Clone(r.script)
	job := stream.Job{Plan: r.plan, Capture: l, Owner: owner, Operator: l, Slots: r.slots, Window: r.window, SpoolDir: r.t.TempDir(), Control: r.control}
	if adjust != nil {
		adjust(&job)
	}
	r.must(stream.Begin(r.t.Context(), job))
	l.stream = stream.New(job)
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	done := make(chan error, 1)
	go func() { done <- l.stream.Run(ctx) }()
	l.cancel, l.ended = cancel, sync.OnceValue(func() error {
		defer owner.Close()
		return <-done
	})
	r.t.Cleanup(l.crash)
	return l
}

func (l *live) Stream(context.Context, []*change.Pair, change.Position) (change.Source, error) {
	return liveSource{&scriptSource{rig: l.rig}, l}, nil
}

type liveSource struct {
	*scriptSource
	live *live
}

func (s liveSource) Read(ctx context.Context) (*change.Batch, error) {
	if s.live.reads.Add(1); len(s.left) == 0 && len(s.live.feed) > 0 {
		if s.left = <-s.live.feed; len(s.left) == 0 {
			return s.Read(ctx)
		}
	}
	return s.scriptSource.Read(ctx)
}

func (l *live) Await(ctx context.Context, _ int64) (change.Decision, error) {
	select {
	case decision := <-l.decisions:
		return decision, nil
	case <-ctx.Done():
		return change.Undecided, ctx.Err()
	}
}

// send commits a transaction, whose number is its place in the script.
func (l *live) send(changes ...change.Change) {
	from := len(l.script)
	l.commit(changes...)
	l.script[from].Event.Number = uint64(from + 1)
	l.feed <- slices.Clone(l.script[from:])
}

func (l *live) await(what string, done func(stream.Progress) bool) stream.Progress {
	l.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		p := l.stream.Progress()
		if done(p) {
			return p
		}
		if time.Now().After(deadline) {
			l.t.Fatalf("gave up waiting until %s: %+v", what, p)
		}
	}
}

func (l *live) awaitOut(changes int64) stream.Progress {
	l.t.Helper()
	return l.await(fmt.Sprint(changes, " changes are out"), func(p stream.Progress) bool { return p.Slots[0].Out.Changes == changes })
}

func (l *live) stop() stream.Progress {
	l.t.Helper()
	l.stream.Stop()
	l.must(l.ended())
	return l.stream.Progress()
}

func (l *live) crash() {
	l.cancel()
	_ = l.ended()
}

const plain = "CREATE TABLE t (id int PRIMARY KEY, note text);"

func TestThousandsOfSkipsCostNoMoreThanTheirChanges(t *testing.T) {
	const changes, every = 3000, 10
	for _, c := range []struct{ perTransaction, window int }{{changes, changes}, {changes, 700}, {25, changes}} {
		r := newRig(t, plain)
		r.window, r.batch, r.rule = c.window, 2*changes, skipAll
		all := make([]change.Change, changes)
		for i := range all {
			if all[i] = r.insert("t", fmt.Sprint(i, "|a")); i%every == 0 {
				all[i] = r.delete("t", fmt.Sprint(i, "|-"))
			}
		}
		for some := range slices.Chunk(all, c.perTransaction) {
			r.commit(some...)
		}
		r.must(r.run())
		r.db.Want("SELECT count(*) FROM t", fmt.Sprint(changes-changes/every))
		if len(r.incidents) != changes/every || r.prepared.Load() > 8*changes {
			t.Errorf("%+v: %d incidents, and %d changes were prepared", c, len(r.incidents), r.prepared.Load())
		}
	}
}

func TestSkipsAccumulateOverRepeats(t *testing.T) {
	r := newRig(t, plain+"INSERT INTO t VALUES (3, 'stray')")
	r.commit(r.delete("t", "1|-"), r.insert("t", "2|b"), r.insert("t", "3|c"))
	r.rule = func(i *change.Incident) change.Decision {
		if i.Code == change.CodeNoRow {
			return change.Skip
		}
		return change.Undecided
	}
	r.decide = func(i *change.Incident) change.Decision {
		if i.Repeated {
			r.db.Exec("TRUNCATE t; INSERT INTO t VALUES (1, 'kept')")
		}
		return change.Repeat
	}
	r.must(r.run())
	r.db.Want("TABLE t ORDER BY id", "1|kept", "2|b", "3|c")
}

func TestAnErrorAtCommitIsAnIncidentOfItsOwnTransaction(t *testing.T) {
	const deferred = plain + `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not that''; END';
		CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.id = 4) EXECUTE FUNCTION refuse();
		ALTER TABLE t ENABLE ALWAYS TRIGGER refuse`
	r := newRig(t, deferred)
	r.commit(r.insert("t", "1|a"))
	r.commit(r.insert("t", "2|a"))
	at := r.commit(r.insert("t", "3|a"), r.insert("t", "4|a"))
	r.commit(r.insert("t", "5|a"))
	for _, r.window = range []int{1000, 1} {
		if i := r.wantIncident("P0001 COMMIT"); i.Position != at || i.Phase != change.PhaseCommit || i.Phase.Allows(change.Skip) {
			t.Errorf("the incident is %+v", i)
		}
		r.db.Want("SELECT id FROM t ORDER BY id", "1", "2")
	}
	r.decide = func(*change.Incident) change.Decision {
		r.db.Exec("DROP TRIGGER refuse ON t")
		return change.Repeat
	}
	r.must(r.run())
	r.db.Want("SELECT count(*) FROM t", "5")
}

func TestAPositionThatCannotBeSavedIsAnIncident(t *testing.T) {
	r := newRig(t, plain)
	r.must(r.run())
	r.db.Exec("ALTER TABLE state.pontoon_positions ADD CHECK (lastcommitpos = '')")
	r.commit(r.insert("t", "1|a"))
	if i := r.wantIncident("23514 COMMIT"); i.Phase != change.PhasePosition {
		t.Errorf("the phase is %q", i.Phase)
	}
	r.db.Want("TABLE t")
}

func TestAFailingDiscardQueryAllowsNeitherRepeatNorSkip(t *testing.T) {
	r := filtered(t, regional, regions, config.TableRule{Filters: config.Filters{Discard: "SELECT WHERE 1 / :id = 1"}})
	r.commit(r.insert("t", "0|a|a"))
	if i := r.wantIncident("22012 INSERT (id)=(0)"); i.Phase != change.PhaseDiscard || i.Phase.Allows(change.Repeat) || i.Phase.Allows(change.Skip) {
		t.Errorf("the phase is %q", i.Phase)
	}
}

func TestThinningHoldsCommitsBackUntilASizeATimeOrAStop(t *testing.T) {
	r := newRig(t, plain)
	thin := config.Parameters{TxMinKilobytes: 1, TxMinChanges: 3, TxMinMillis: 3600_000}
	r.control.Parameters = thin
	l := r.goLive(nil)
	var sent int64
	send := func(note string) {
		sent++
		l.send(r.insert("t", fmt.Sprint(sent, "|", note)))
	}
	held := func() {
		t.Helper()
		send("a")
		l.await("it is queued", func(p stream.Progress) bool { return p.Slots[0].In.Commits == sent })
		reads := l.reads.Load()
		if p := l.await("time passes", func(stream.Progress) bool { return l.reads.Load() > reads+30 }); p.Slots[0].Out.Changes == sent {
			t.Fatalf("change %d was not held back", sent)
		}
	}
	send("the first passes")
	l.awaitOut(sent)
	for _, release := range []func(){
		func() { held(); send("the third") },
		func() { send(strings.Repeat("x", 1024)) },
		func() { l.stream.Tune(config.Parameters{TxMinKilobytes: 1, TxMinChanges: 3, TxMinMillis: 200}) },
		func() { l.stream.Tune(config.Parameters{TxMinChanges: 3, TxMinMillis: 3600_000}) },
		func() { l.stop() },
	} {
		l.stream.Tune(thin)
		held()
		release()
		l.awaitOut(sent)
	}
	r.db.Want("SELECT count(*), count(DISTINCT xmin::text) FROM t", "9|6")
}

func TestReadingWaitsForTheSlotsWhileMemoryIsShort(t *testing.T) {
	r := newRig(t, plain+"INSERT INTO t VALUES (1, 'stray')")
	r.control.MemoryPercent = 90
	l := r.goLive(func(job *stream.Job) { job.MemoryUse = func() int { return 95 } })
	l.send(r.insert("t", "1|a"))
	l.send(r.insert("t", "2|a"))
	if p := l.await("reading stops", func(p stream.Progress) bool { return p.Throttled && p.Slots[0].Incident != 0 }); p.Slots[0].In.Changes != 1 {
		t.Errorf("it read on: %+v", p)
	}
	l.stream.Tune(config.Parameters{MemoryPercent: 96})
	l.await("reading goes on", func(p stream.Progress) bool { return !p.Throttled && p.Slots[0].In.Changes == 2 })

	l.stream.Tune(config.Parameters{MemoryPercent: 1})
	l.decisions <- change.Skip
	l.send(r.insert("t", "3|a"))
	l.stop()
	r.db.Want("SELECT id FROM t ORDER BY id", "1", "2", "3")
}

func TestTransactionsBelowTheStartAreSoughtPastAndCounted(t *testing.T) {
	r := newRig(t, plain)
	r.control.StartCommitSCN = 4
	l := r.goLive(nil)
	l.send(r.insert("t", "1|a"))
	l.await("it seeks", func(p stream.Progress) bool { return p.Sought == 1 && p.Dropped.Changes == 1 })
	l.await("an idle commit saves the position", func(p stream.Progress) bool {
		return p.Position != "" && p.Slots[0].Out == stream.Counts{IdleCommits: 1}
	})
	l.send(r.insert("t", "2|a"))
	if p := l.stop(); p.Sought != 0 {
		t.Errorf("it still seeks: %+v", p)
	}
	r.db.Want("SELECT id FROM t", "2")
}

func TestADryRunWritesSavesAndAcknowledgesNothing(t *testing.T) {
	r := newRig(t, plain)
	r.control.DryRun, r.slots = true, 2
	l := r.goLive(nil)
	l.send(r.insert("t", "1|a"), r.insert("t", "2|a"))
	if p := l.stop(); p.Slots[0].Out.Changes+p.Slots[1].Out.Changes != 2 || r.acked != "" {
		t.Errorf("acknowledged %q, with %+v", r.acked, p)
	}
	r.db.Want("SELECT max(lastcommitpos), (SELECT count(*) FROM t) FROM state.pontoon_positions", "|0")
	r.control.DryRun = false
	r.must(r.run())
	r.db.Want("SELECT count(*) FROM t", "2")
}

func TestHistoryStatisticsAndCountersAreKeptAndCleared(t *testing.T) {
	r := filtered(t, regional, regions, config.TableRule{Filters: config.Filters{Discard: "SELECT WHERE :id = 3"}})
	r.control = config.Control{HistoryDepth: 3, Parameters: config.Parameters{DMLStats: true, ShowDiscarded: true}}
	l := r.goLive(nil)
	l.send(r.insert("t", "1|a|a"), r.insert("t", "2|a|a"), r.delete("t", "1|-|-"))
	l.awaitOut(3)
	l.send(r.insert("t", "3|a|a"))
	slot := l.awaitOut(4).Slots[0]
	var got []string
	for _, e := range slot.History {
		got = append(got, fmt.Sprintln(e.Discarded, e.Table, e.Op, e.Changes, e.Bytes))
	}
	for _, s := range l.stream.Statistics(time.Time{}) {
		got = append(got, fmt.Sprintln(s.Slot, s.Queries, s.Table, s.Op, s.Changes, s.Bytes))
	}
	slices.Sort(got[3:])
	want := []string{
		"false public.t DELETE 1 8\n", "true public.t INSERT 1 10\n", "false public.t INSERT 1 10\n",
		"slot1 false public.t DELETE 1 8\n", "slot1 false public.t INSERT 3 30\n", "slot1 true public.t  4 38\n",
	}
	if !slices.Equal(got, want) || slot.Discarded != (stream.Counts{Changes: 1, Bytes: 10}) {
		t.Errorf("got %q and %+v", got, slot.Discarded)
	}

	l.stream.ClearHistory()
	l.stream.ResetCounters()
	l.stream.ResetStatistics()
	l.stream.Tune(config.Parameters{})
	l.send(r.insert("t", "3|a|a"))
	if slot = l.awaitOut(1).Slots[0]; len(slot.History) != 1 || slot.In.Changes != 1 || slot.Discarded.Changes != 1 || l.stream.Statistics(time.Time{}) != nil {
		t.Errorf("got %+v", slot)
	}
}

type tracer struct {
	mu    sync.Mutex
	texts []string
}

func (t *tracer) Trace(_ context.Context, remarks []change.Remark, _ func() bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, remark := range remarks {
		t.texts = append(t.texts, remark.Text)
	}
	return nil
}

func TestDebugTellsEveryStepWithoutItsValues(t *testing.T) {
	r := newRig(t, plain)
	r.control.Debug = true
	var traced tracer
	l := r.goLive(func(job *stream.Job) { job.Tracer = &traced })
	other := &change.Table{Name: change.Name{Schema: "other", Name: "t"}, Columns: r.table("t").Columns}
	l.send(change.Change{Op: change.Delete, Table: other, Old: row("1|secret")}, r.insert("t", "1|secret"))
	l.stop()
	want := []string{
		"received DELETE of other.t", "DELETE of other.t is not wanted, and goes to DUMMY", "received INSERT of public.t", "INSERT of public.t is to be applied",
		"slot1 is chosen", "slot1 takes a batch", "slot1 binds INSERT", "slot1 executes INSERT INTO", "slot1 has executed", "slot1 has committed",
	}
	if !slices.EqualFunc(traced.texts, want, strings.HasPrefix) || strings.Contains(fmt.Sprint(traced.texts), "secret") {
		t.Errorf("got %q", traced.texts)
	}
}

// Its end would be the first step, and hold back all others.
func TestDebugLeavesOutABatchThatWasUnderWay(t *testing.T) {
	r := newRig(t, plain)
	r.db.Exec("INSERT INTO t VALUES (1, 'in the way')")
	var traced tracer
	l := r.goLive(func(job *stream.Job) { job.Tracer = &traced })
	l.send(r.insert("t", "1|a"))
	l.await("it is stalled", func(p stream.Progress) bool { return p.Slots[0].Incident != 0 })
	l.stream.Tune(config.Parameters{Debug: true})
	l.decisions <- change.Skip
	l.stop()
	if traced.texts != nil {
		t.Errorf("got %q", traced.texts)
	}
}

func TestOptimizeSelfUpdateChangesWhileTheStreamRuns(t *testing.T) {
	r := newRig(t, regions+"INSERT INTO t VALUES (1, 'kept', 'a'), (2, 'kept', 'a'), (3, 'kept', 'a')")
	l := r.goLive(nil)
	l.stream.Tune(config.Parameters{OptimizeSelfUpdate: true})
	l.send(r.update("t", "1|a|a", "1|a|b"), r.update("t", "2|a|a", "2|a|a"))
	l.await("it is dropped", func(p stream.Progress) bool { return p.Dropped.Changes == 1 })
	l.stream.Tune(config.Parameters{})
	l.send(r.update("t", "3|a|a", "3|a|a"))
	l.stop()
	r.db.Want("TABLE t ORDER BY 1", "1|kept|b", "2|kept|a", "3|a|a")
}
