package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/spool"
)

// keysAtOnce bounds the touched keys that are held in memory.
const keysAtOnce = 50_000

// An amendment brings the finished chunks of half-loaded tables to a new
// snapshot, by copying again each key that the source has touched since. It is
// one transaction with the tables' new point.
type amendment struct {
	*Load
	snapshot  change.Snapshot
	writer    change.ChunkWriter
	tables    map[change.Name]*amended
	held      int // keys in memory
	postponed *spool.Spool
}

type amended struct {
	pair  *change.Pair
	state change.TableLoad
	keys  map[string][]change.Value
	// spoilt says that something happened to it which names no key.
	spoilt bool
}

// amend keeps what it can of the unfinished pairs, and returns those that must start afresh.
func (l *Load) amend(ctx context.Context, snapshot change.Snapshot, pairs []*change.Pair, states map[change.Name]change.TableLoad) (fresh []*change.Pair, err error) {
	a := &amendment{Load: l, snapshot: snapshot, postponed: spool.New(l.job.SpoolDir), tables: map[change.Name]*amended{}}
	for _, pair := range pairs {
		if state := states[pair.Source.Name]; l.resumes(pair, state) && !moved(snapshot, pair, state) {
			a.tables[pair.Source.Name] = &amended{pair: pair, state: state}
		}
	}
	if len(a.tables) > 0 {
		if err := l.untilDecided(ctx, func() error { return a.run(ctx) }); err != nil {
			return nil, fmt.Errorf("bring the copied rows up to date: %w", err)
		}
	}
	return slices.DeleteFunc(slices.Clone(pairs), func(pair *change.Pair) bool {
		t := a.tables[pair.Source.Name]
		return t != nil && !t.spoilt
	}), nil
}

func (a *amendment) run(ctx context.Context) (err error) {
	if a.writer, err = a.loader.Amend(ctx); err != nil {
		return err
	}
	defer a.writer.Close()
	defer a.postponed.Clear()
	if err := a.readTouches(ctx); err != nil {
		return err
	}
	if err := a.recopyAll(ctx); err != nil {
		return err
	}
	for _, t := range a.tables {
		if !t.spoilt {
			if err := a.writer.SetPoint(ctx, t.pair, a.snapshot.Point()); err != nil {
				return err
			}
		}
	}
	return a.writer.Commit(ctx)
}

// readTouches reads the stream up to the snapshot. It acknowledges nothing, since other tables need it still.
func (a *amendment) readTouches(ctx context.Context) error {
	marker := rand.Text()
	if err := a.job.Capture.Mark(ctx, marker); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	source, err := a.job.Capture.Stream(ctx, a.job.Plan.Pairs, a.job.Owner.Slots().Least())
	if err != nil {
		return err
	}
	defer source.Close()
	var begin change.Position
	for {
		batch, err := source.Read(ctx)
		if err != nil {
			return err
		}
		for i := range batch.Changes {
			c := &batch.Changes[i]
			if c.Op == change.Begin {
				begin = c.Event.Position
			}
			if begin > a.snapshot.Point() || c.Op == change.Marker && c.Event.Text == marker {
				return nil
			}
			if c.Table != nil {
				a.touch(c, begin)
			}
		}
		if batch.AtEnd {
			// A recording may not reach the snapshot yet, so nothing is known to be up to date.
			for _, t := range a.tables {
				t.spoilt = true
			}
			return nil
		}
		if a.held >= keysAtOnce {
			if err := a.flush(ctx, a.postpone); err != nil {
				return err
			}
		}
	}
}

func (a *amendment) touch(c *change.Change, begin change.Position) {
	t := a.tables[c.Table.Name]
	if t == nil || t.spoilt || begin <= t.state.Point {
		return
	}
	if t.spoilt = !c.Op.IsRow() || c.Table != t.pair.Source || !t.pair.HasKey(c.Before()); t.spoilt {
		return
	}
	a.note(t, c.Before())
	if c.Op == change.Update {
		a.note(t, t.pair.After(c))
	}
}

// note copies a key, so that it does not keep its whole batch alive.
func (a *amendment) note(t *amended, row []change.Value) {
	id := string(change.AppendKey(nil, row, t.pair.Key))
	if t.keys[id] != nil {
		return
	}
	key := make([]change.Value, slices.Max(t.pair.Key)+1)
	for _, c := range t.pair.Key {
		key[c] = row[c]
		key[c].B = slices.Clone(row[c].B)
	}
	if t.keys == nil {
		t.keys = map[string][]change.Value{}
	}
	t.keys[id] = key
	a.held++
}

// flush deletes the rows with the keys in memory from the target, and passes the keys on.
func (a *amendment) flush(ctx context.Context, then func(context.Context, *amended, [][]change.Value) error) error {
	for _, t := range a.tables {
		touched := slices.Collect(maps.Values(t.keys))
		if t.keys = nil; t.spoilt {
			continue
		}
		for keys := range slices.Chunk(touched, keysAtOnce) {
			if err := a.writer.Forget(ctx, t.pair, heldKeys(t.pair, keys)); err != nil {
				return err
			}
			if err := then(ctx, t, keys); err != nil {
				return err
			}
		}
	}
	a.held = 0
	return nil
}

// postpone keeps keys on disk. No row is copied until all outdated ones are gone, or two could share a unique value.
func (a *amendment) postpone(_ context.Context, t *amended, keys [][]change.Value) error {
	for _, key := range keys {
		if err := a.postponed.Append(change.Change{Op: change.Delete, Table: t.pair.Source, Old: key}); err != nil {
			return err
		}
	}
	return nil
}

func (a *amendment) recopy(ctx context.Context, t *amended, keys [][]change.Value) error {
	if len(t.state.Done) == 0 {
		return nil
	}
	return a.snapshot.Read(ctx, t.pair, change.Selection{Chunks: t.state.Done, Keys: keys}, func(batch *change.Batch) error {
		_, err := a.insert(ctx, t.pair, batch.Changes, a.writer)
		return err
	})
}

func (a *amendment) recopyAll(ctx context.Context) error {
	if err := a.flush(ctx, a.recopy); err != nil {
		return err
	}
	err := a.postponed.Replay(func(batch *change.Batch) error {
		for _, c := range batch.Changes {
			a.note(a.tables[c.Table.Name], c.Old)
		}
		if a.held < keysAtOnce {
			return nil
		}
		return a.flush(ctx, a.recopy)
	})
	if err != nil {
		return err
	}
	return a.flush(ctx, a.recopy)
}
