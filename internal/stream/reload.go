package stream

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/spool"
)

// Reload brings tables in anew while the others flow. They are parked, and their changes are kept on
// disk while load copies them. A writer beside the slots then applies what the copy lacks, the last
// of it while the stream rests. Until then, any failure leaves them parked. One runs at a time.
func (s *Stream) Reload(ctx context.Context, pairs []*change.Pair, load func(context.Context) error) error {
	kept := &siding{
		dir: s.job.SpoolDir, tables: map[change.Name]bool{}, changes: spool.New(s.job.SpoolDir),
		inbox: s.newInbox(pairs),
	}
	for _, pair := range pairs {
		kept.tables[pair.Source.Name] = true
	}
	defer kept.close()
	defer s.parking.siding.Store(nil)
	err := s.past(ctx, "", func() error {
		s.parking.siding.Store(kept)
		return s.park(ctx, pairs...)
	})
	if err == nil {
		err = load(ctx)
	}
	if err != nil {
		return err
	}
	w := &sideWriter{siding: kept}
	if w.loads, err = s.job.Owner.Loader().Tables(ctx); err != nil {
		return err
	}
	sink, err := s.job.Owner.Sink(ctx, pairs, nil)
	if err != nil {
		return err
	}
	w.slot = &slot{
		Stream: s, name: "reload", beside: true, sink: sink, committed: func() {},
		inbox: kept.inbox, open: spool.New(s.job.SpoolDir), skips: spool.Map{Dir: s.job.SpoolDir},
	}
	group, ctx := errgroup.WithContext(ctx)
	writing, dismiss := context.WithCancel(ctx)
	defer dismiss()
	group.Go(func() error {
		if err := w.slot.run(writing); writing.Err() == nil {
			return err
		}
		return nil
	})
	group.Go(func() error {
		defer dismiss()
		return w.rejoin(ctx, pairs)
	})
	return group.Wait()
}

// A siding keeps the transactions of the tables that are being reloaded.
type siding struct {
	dir    string
	tables map[change.Name]bool
	files  spool.Keeper
	inbox  *inbox // of the writer that they go to

	mu      sync.Mutex
	changes *spool.Spool // nil once it is closed
	begin   change.Change
	opened  bool
}

func (s *siding) take(changes []change.Change) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < len(changes) && s.changes != nil && err == nil; i++ {
		switch c := changes[i]; {
		case c.Op == change.Begin:
			s.begin = c
		case c.Op == change.Commit && s.opened:
			s.opened, err = false, s.changes.Append(c)
		case c.Table != nil && s.tables[c.Table.Name]:
			if !s.opened {
				s.opened, err = true, s.changes.Append(s.begin)
			}
			if err == nil {
				c.New, err = s.files.Keep(c.New)
			}
			if err == nil {
				err = s.changes.Append(c)
			}
		}
	}
	return err
}

// swap hands over what has been kept so far, which may end inside a transaction.
func (s *siding) swap(next *spool.Spool) (kept *spool.Spool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept, s.changes = s.changes, next
	return kept
}

func (s *siding) close() {
	s.swap(nil).Clear()
	s.files.Release()
}

type sideWriter struct {
	siding      *siding
	slot        *slot
	loads       map[change.Name]change.TableLoad
	begin, sent change.Position
}

// rejoin catches up for as long as that gains on the stream, and then lets the tables flow again.
func (w *sideWriter) rejoin(ctx context.Context, pairs []*change.Pair) error {
	const few = 1000
	for before := math.MaxInt; ; {
		n, err := w.catchUp(ctx)
		if err != nil {
			return err
		}
		if n < few || n >= before {
			break
		}
		before = n
	}
	// Past every load point, the slots get nothing that the copy holds.
	var latest change.Position
	for _, pair := range pairs {
		latest = max(latest, w.loads[pair.Source.Name].Point)
	}
	s := w.slot.Stream
	return s.past(ctx, latest, func() error {
		if _, err := w.catchUp(ctx); err != nil {
			return err
		}
		// The stream goes first: the target's record may change even if the call fails, and then no change may have been dropped.
		for _, pair := range pairs {
			s.parking.set(pair.Source.Name, false)
		}
		return s.job.Owner.Loader().(change.Parker).Unpark(ctx, pairs)
	})
}

// catchUp writes what has been kept, and returns how much that was.
func (w *sideWriter) catchUp(ctx context.Context) (n int, err error) {
	kept := w.siding.swap(spool.New(w.siding.dir))
	defer kept.Clear()
	err = kept.Replay(func(batch *change.Batch) error {
		n += len(batch.Changes)
		footprint := batch.Footprint()
		return w.slot.enqueue(ctx, slices.DeleteFunc(batch.Changes, w.isCopied), footprint)
	})
	for err == nil && w.slot.inbox.lastCommit().Position < w.sent {
		w.slot.inbox.hurry()
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
	return n, err
}

// isCopied must see each change once, in order.
func (w *sideWriter) isCopied(c change.Change) bool {
	switch c.Op {
	case change.Begin:
		w.begin = c.Event.Position
	case change.Commit:
		w.sent = c.Event.Position
	default:
		return w.begin <= w.loads[c.Table.Name].Point
	}
	return false
}
