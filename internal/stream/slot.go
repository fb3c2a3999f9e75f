package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/span"
	"github.com/pontoon-db/pontoon/internal/spool"
)

// A slot is one writer. It prepares the next window while it writes this one.
type slot struct {
	*Stream
	name      string
	beside    bool // it writes for a reload
	sink      change.Sink
	inbox     *inbox
	committed func()
	window    *window // being written

	// open holds the transaction under way if it spans windows or has a fault, so
	// that it can be rolled back and replayed without the source.
	open      *spool.Spool
	begin     *change.Event
	written   int64     // its bytes so far
	skips     spool.Map // its changes that the operator has dropped, by Seq
	skipped   change.Sums
	repeating atomic.Bool
	incident  atomic.Int64
}

func (s *slot) run(ctx context.Context) error {
	defer s.sink.Close()
	defer s.open.Clear()
	defer s.skips.Clear()
	prepared := make(chan *window)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		for {
			w, err := s.inbox.take(ctx)
			if err != nil {
				return err
			}
			w.write = s.prepare(w.changes)
			w.runs, w.sums = s.summarize(w)
			select {
			case prepared <- w:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	group.Go(func() error {
		for {
			select {
			case w := <-prepared:
				if err := s.writeWindow(ctx, w); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

func (s *slot) writeWindow(ctx context.Context, w *window) error {
	traced := s.tuning.Load().Debug
	if err := s.trace(ctx, func() []change.Remark { return s.remarksBefore(w) }); err != nil {
		return err
	}
	s.window = w
	defer func() { s.window = nil }()
	defer s.timesheet.write(s.name, w)()
	began := time.Now()
	if err := s.applyWindow(ctx, w); err != nil {
		return err
	}
	took := time.Since(began)
	var queried change.Sums
	if sink, ok := s.sink.(discarder); ok {
		queried = sink.Queried()
	}
	s.logbook.written(s.name, w, took, queried)
	if s.inbox.done(); !traced {
		return nil
	}
	return s.trace(ctx, func() []change.Remark { return s.remarksAfter(w, took) })
}

// applyWindow leaves no span for a window that only moves the position.
func (s *slot) applyWindow(ctx context.Context, w *window) (err error) {
	if rows := w.counts.Changes; rows > 0 {
		end := span.Start(ctx, "apply window", s.name)
		defer func() { end(rows, err) }()
	}
	return s.apply(ctx, w.changes, w.write)
}

// prepare readies the sink for all that precedes the first change that it cannot carry.
func (s *slot) prepare(changes []change.Change) change.Write {
	for i := range changes {
		if unfit(&changes[i]) {
			write := s.sink.Prepare(changes[:i])
			return func(ctx context.Context) error {
				if err := write(ctx); err != nil {
					return err
				}
				return unfitFault(changes[i], i)
			}
		}
	}
	return s.sink.Prepare(changes)
}

// apply writes a window, and commits if it ends with a transaction.
func (s *slot) apply(ctx context.Context, changes []change.Change, write change.Write) error {
	if changes[len(changes)-1].Op != change.Commit || !s.open.Empty() {
		return s.applyPiece(ctx, changes, write)
	}
	if done, err := s.applyWhole(ctx, changes, write); done || err != nil {
		return err
	}
	// Only a transaction on its own raises an incident, so all before it are
	// committed by then. Steps double, so that the search costs no more than it passes.
	for step := 1; len(changes) > 0; {
		part, done := transactions(changes, step), true
		var err error
		if step == 1 {
			err = s.applyPiece(ctx, part, nil)
		} else {
			done, err = s.applyWhole(ctx, part, s.prepare(part))
		}
		if err != nil {
			return err
		}
		if step *= 2; done {
			changes = changes[len(part):]
		} else {
			step = 1
		}
	}
	return nil
}

// transactions returns the first n of whole transactions.
func transactions(changes []change.Change, n int) []change.Change {
	for i := range changes {
		if changes[i].Op != change.Commit {
			continue
		}
		if n--; n == 0 {
			return changes[:i+1]
		}
	}
	return changes
}

// applyWhole commits whole transactions or, if they hold a fault, none.
func (s *slot) applyWhole(ctx context.Context, changes []change.Change, write change.Write) (done bool, err error) {
	if err = write(ctx); err == nil {
		err = s.commit(ctx, changes[len(changes)-1].Event)
	}
	if _, ok := errors.AsType[*change.Fault](err); ok {
		return false, s.sink.Rollback(ctx)
	}
	if errors.Is(err, change.ErrCrowded) {
		err = s.applyInParts(ctx, changes)
	}
	return err == nil, err
}

func (s *slot) applyInParts(ctx context.Context, changes []change.Change) error {
	err := s.sink.Rollback(ctx)
	for err == nil && len(changes) > 0 {
		part := change.Uncrowded(changes)
		changes, err = changes[len(part):], s.apply(ctx, part, s.prepare(part))
	}
	return err
}

// applyPiece writes all or part of one transaction, and puts its faults to the operator. Write may be nil.
func (s *slot) applyPiece(ctx context.Context, changes []change.Change, write change.Write) error {
	if s.open.Empty() {
		s.begin = changes[0].Event
	}
	if write == nil {
		write = s.prepare(changes)
	}
	spoolAndWrite := func(ctx context.Context) error {
		spooled := make(chan error, 1)
		go func() { spooled <- s.open.Append(changes...) }()
		err := write(ctx)
		return cmp.Or(<-spooled, err)
	}
	end := &changes[len(changes)-1]
	for err := s.pass(ctx, changes, spoolAndWrite); ; {
		if err == nil && end.Op == change.Commit {
			err = s.commit(ctx, end.Event)
		}
		stalled, ok := errors.AsType[*stall](err)
		if fault, ofCommit := errors.AsType[*change.Fault](err); ofCommit {
			stalled, err = s.report(ctx, fault, 0)
			ok = err == nil
		}
		if !ok {
			return err
		}
		err = s.repeat(ctx, stalled)
	}
}

func (s *slot) commit(ctx context.Context, at *change.Event) error {
	if err := s.sink.Commit(ctx, at); err != nil {
		return err
	}
	if sink, ok := s.sink.(discarder); ok {
		s.skipped = append(s.skipped, sink.Discarded()...)
	}
	s.logbook.discarded(s.name, at.Time, s.skipped, s.tuning.Load().ShowDiscarded)
	s.open.Clear()
	s.skips.Clear()
	s.written, s.skipped = 0, nil
	s.repeating.Store(false)
	s.committed()
	return nil
}

// A discarder is a Sink that may pass a change without writing it.
type discarder interface {
	// Discarded measures such changes in its latest commit.
	Discarded() change.Sums
	// Queried measures the changes that a discard query has judged since the last call.
	Queried() change.Sums
}

func (s *slot) addTo(p *SlotProgress) {
	s.inbox.addTo(p)
	p.Incident, p.Repeating = max(p.Incident, s.incident.Load()), p.Repeating || s.repeating.Load()
}

// enqueue hands changes to a slot.
func (s *slot) enqueue(ctx context.Context, changes []change.Change, footprint int) error {
	err := s.trace(ctx, func() (remarks []change.Remark) {
		for i := range changes {
			if c := &changes[i]; c.Op > change.Commit {
				remarks = append(remarks, change.Remark{Text: fmt.Sprintf("%s is chosen for %s, which joins its queue", s.name, title(c))})
			}
		}
		return remarks
	})
	if err != nil {
		return err
	}
	return s.inbox.put(ctx, changes, footprint)
}
