package load

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/pace"
)

// A Load is one run of a Job. Its methods serve several goroutines.
type Load struct {
	job    Job
	loader change.Loader
	pairs  map[change.Name]*change.Pair
	pacer  *pace.Pacer

	mu      sync.Mutex
	tables  map[change.Name]*tally
	resumed chan struct{} // nil unless paused
}

type tally struct {
	TableProgress
	pending     int
	uncommitted int64 // of the rows
}

// New returns a load that is ready to run.
func New(job Job) *Load {
	l := &Load{job: job, pairs: map[change.Name]*change.Pair{}, tables: map[change.Name]*tally{}}
	if job.Owner != nil {
		l.loader = job.Owner.Loader()
	}
	l.pacer = pace.New(job.Ceilings)
	for _, pair := range job.Plan.Pairs {
		l.pairs[pair.Source.Name] = pair
		l.tables[pair.Source.Name] = &tally{TableProgress: TableProgress{Table: pair.Source.Name, Estimate: pair.Source.Rows}}
	}
	return l
}

// maxLosses is how often in a row a snapshot may be lost with no table finished or chunk kept.
const maxLosses = 3

// Run copies whatever is not loaded yet.
func (l *Load) Run(ctx context.Context) error {
	least, losses := -1, 0
	for {
		states, err := l.loader.Tables(ctx)
		if err != nil {
			return err
		}
		unfinished, left := l.count(states)
		if len(unfinished) == 0 {
			return nil
		}
		if losses++; least < 0 || left < least {
			least, losses = left, 0
		}
		if losses == maxLosses {
			return change.Refuse("keep undo for longer, hold off DDL during the load, or raise load.parallel; then run again",
				"the source's snapshot does not last long enough to copy %s", unfinished[0].Source.Name)
		}
		if err := l.copyFromSnapshot(ctx, unfinished, states); err != nil && !errors.Is(err, change.ErrSnapshotLost) {
			return err
		}
	}
}

// count takes in the stored states. It returns the unfinished pairs, and a
// measure of the work left that falls whenever some is kept.
func (l *Load) count(states map[change.Name]change.TableLoad) (unfinished []*change.Pair, left int) {
	const wholeTable = 1 << 24 // above any number of chunks
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, pair := range l.job.Plan.Pairs {
		state, begun := states[pair.Source.Name]
		t := l.tables[pair.Source.Name]
		t.Rows, t.pending, t.Done = state.Rows, state.Pending, begun && state.Pending == 0 || state.Parked && !l.job.Reload
		if !t.Done {
			unfinished, left = append(unfinished, pair), left+wholeTable
			if l.resumes(pair, state) {
				left -= len(state.Done)
			}
		}
	}
	return unfinished, left
}

// resumes reports whether a table's finished chunks can be kept under a new snapshot.
func (l *Load) resumes(pair *change.Pair, state change.TableLoad) bool {
	// A stream that has passed their point has written among them, and the touched keys can no longer be read.
	for _, position := range l.job.Owner.Slots().Positions {
		if position > state.Point {
			return false
		}
	}
	// Where keys may merge, copying one again could replace the row of another.
	// A parked table is copied beside the stream, which cannot be read a second time.
	return (len(state.Done) > 0 && !pair.KeysMayMerge || state.Exposed) && !pair.Keyless && !state.Parked
}

func (l *Load) copyFromSnapshot(ctx context.Context, pairs []*change.Pair, states map[change.Name]change.TableLoad) error {
	snapshot, err := l.job.Database.Snapshot(ctx, pairs)
	if err != nil {
		return fmt.Errorf("take a snapshot of the source: %w", err)
	}
	defer snapshot.Close()
	fresh, err := l.amend(ctx, snapshot, pairs, states)
	if err != nil {
		return err
	}
	starts, starting := errgroup.WithContext(ctx)
	starts.SetLimit(l.job.Parallel)
	for _, pair := range fresh {
		starts.Go(func() error { return l.start(starting, snapshot, pair) })
	}
	if err := starts.Wait(); err != nil {
		return err
	}
	return l.copyAll(ctx, snapshot)
}

func (l *Load) copyInParallel(ctx context.Context, snapshot change.Snapshot, point change.Position) error {
	copiers, copying := errgroup.WithContext(ctx)
	for range l.job.Parallel {
		copiers.Go(func() error { return l.copyChunks(copying, snapshot, point) })
	}
	return copiers.Wait()
}

func (l *Load) start(ctx context.Context, snapshot change.Snapshot, pair *change.Pair) error {
	chunks, err := split(ctx, snapshot, pair)
	if err != nil {
		return fmt.Errorf("divide %s: %w", pair.Source.Name, err)
	}
	l.tally(pair, func(t *tally) { t.Rows, t.pending = 0, len(chunks) })
	return l.loader.Start(ctx, pair, snapshot.Point(), chunks)
}

// split prefers pages, unless the target has the key's index already: ranges of the key each fill one part of that.
func split(ctx context.Context, snapshot change.Snapshot, pair *change.Pair) ([]change.Chunk, error) {
	if pager, ok := snapshot.(change.Pager); ok && pair.Target.Key == nil {
		if chunks, lasting := pager.Pages(pair); lasting {
			return chunks, nil
		}
	}
	return snapshot.Split(ctx, pair)
}

// moved reports whether the finished chunks no longer say which rows have been copied.
func moved(snapshot change.Snapshot, pair *change.Pair, state change.TableLoad) bool {
	pager, ok := snapshot.(change.Pager)
	return ok && len(state.Done) > 0 && pager.Moved(pair, state.Done[0])
}

func (l *Load) tally(pair *change.Pair, update func(*tally)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	update(l.tables[pair.Source.Name])
}

// Progress returns the state of every table, in the plan's order.
func (l *Load) Progress() []TableProgress {
	l.mu.Lock()
	defer l.mu.Unlock()
	progress := make([]TableProgress, len(l.job.Plan.Pairs))
	for i, pair := range l.job.Plan.Pairs {
		progress[i] = l.tables[pair.Source.Name].TableProgress
	}
	return progress
}

// Pause holds the copying back. The snapshot stays open.
func (l *Load) Pause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.resumed == nil {
		l.resumed = make(chan struct{})
	}
}

// Continue ends a pause.
func (l *Load) Continue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.resumed != nil {
		close(l.resumed)
		l.resumed = nil
	}
}

// Lacking reports whether a table needs a load before it can take the stream's changes. A parked one takes none.
func Lacking(states map[change.Name]change.TableLoad, pair *change.Pair) bool {
	state, begun := states[pair.Source.Name]
	return !begun || state.Pending > 0 && !state.Parked
}

// Uneven reports whether the target's tables show the source at different
// points. They agree once a stream has passed the latest.
func Uneven(states map[change.Name]change.TableLoad, slots change.Slots) bool {
	points := map[change.Position]bool{}
	for _, position := range slots.Positions {
		for _, state := range states {
			if !state.Parked {
				points[max(state.Point, position)] = true
			}
		}
	}
	return len(points) > 1
}
