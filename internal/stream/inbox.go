package stream

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
)

const (
	// windowBytes bounds the memory behind a window. A slot has three at a
	// time: one being written, one prepared, and one in its inbox.
	windowBytes = 12 << 20
	// windowTables keeps the locks of a window's transactions within what a server has by default.
	windowTables = 300
	// idleEvery spaces the commits that only move the position.
	idleEvery = time.Second
)

// An inbox holds a slot's changes until they make a window.
//
// A window is whole transactions, or a piece of one that is larger. It closes
// when it is full or the writer has nothing to do, so it grows with the load
// and does not delay a quiet stream.
type inbox struct {
	limit   int
	inOrder map[*change.Table]bool
	paused  *atomic.Bool
	tuning  *atomic.Pointer[config.Parameters]
	changed signal // for the taker
	room    signal // for the putter

	mu      sync.Mutex
	changes []change.Change
	sizes   []size // of each change
	weight  int
	inside  bool      // the last window ended inside a transaction
	ordered bool      // it came upon a table that is written in order
	began   time.Time // that window's oldest
	taken   []*window // and not yet written
	rested  time.Time // when the last window was taken
	hurried bool
	last    change.Event
	// Changes count as in when they come, gone when they are taken, and out when they are written.
	in, gone, out Counts
	forgotten     Counts // what was out when the counts were reset
}

// A size is the data in a change, and the memory behind it.
type size struct{ bytes, weight int }

// A window is a run of changes on its way to the sink.
type window struct {
	changes []change.Change
	counts  Counts
	write   change.Write
	taken   time.Time
	oldest  time.Time // its first transaction's commit on the source
	runs    []Entry
	sums    change.Sums
}

func (s *Stream) newInbox(pairs []*change.Pair) *inbox {
	b := &inbox{limit: s.job.Window, inOrder: map[*change.Table]bool{}, paused: &s.paused, tuning: &s.tuning, changed: newSignal(), room: newSignal()}
	for _, pair := range pairs {
		b.inOrder[pair.Source] = pair.InOrder()
	}
	return b
}

func (b *inbox) full() bool {
	waiting := b.in.Changes - b.gone.Changes
	return waiting > int64(b.limit) || b.weight > windowBytes || b.ordered && waiting > change.Crowd && b.in.Commits > b.gone.Commits
}

// put waits for room. Footprint is the memory of the batch that the changes borrow from.
func (b *inbox) put(ctx context.Context, changes []change.Change, footprint int) error {
	if len(changes) == 0 {
		return nil
	}
	b.mu.Lock()
	for b.full() {
		b.mu.Unlock()
		if err := b.room.wait(ctx); err != nil {
			return err
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	defer b.changed.raise()
	weight := footprint / len(changes)
	for i := range changes {
		c := &changes[i]
		if c.Op == change.Commit {
			b.dropIdle()
		}
		bytes := c.Bytes()
		b.changes, b.sizes = append(b.changes, *c), append(b.sizes, size{bytes, weight})
		b.weight += weight
		b.in.count(b.changes, len(b.changes)-1, bytes, b.inside)
	}
	return nil
}

// dropIdle removes what the Commit that comes next makes needless: the Begin of
// a transaction with nothing in it, and an earlier Commit on its own.
func (b *inbox) dropIdle() {
	n := len(b.changes)
	if n > 0 && b.changes[n-1].Op == change.Begin {
		n--
	}
	if n > 0 && isIdle(b.changes, n-1, b.inside) {
		n--
		b.in.IdleCommits--
	}
	for _, dropped := range b.sizes[n:] {
		b.weight -= dropped.weight
	}
	b.changes, b.sizes = b.changes[:n], b.sizes[:n]
}

// isIdle reports whether a change is a Commit on its own. Inside says that the changes begin within a transaction.
func isIdle(changes []change.Change, i int, inside bool) bool {
	return changes[i].Op == change.Commit && (i == 0 && !inside || i > 0 && changes[i-1].Op == change.Commit)
}

func (b *inbox) resetCounts() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forgotten = b.out
}

func (b *inbox) holdsCommits() bool {
	return b.in.Commits+b.in.IdleCommits > b.gone.Commits+b.gone.IdleCommits
}

// busy reports whether changes will leave without more coming.
func (b *inbox) busy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.full() || b.in.Commits > b.out.Commits || b.gone.Changes > b.out.Changes
}

// hurry lets the commits that wait through at once.
func (b *inbox) hurry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hurried = b.holdsCommits()
	b.changed.raise()
}

// take waits for a window.
func (b *inbox) take(ctx context.Context) (*window, error) {
	for {
		w, later := b.tryTake()
		if w != nil {
			b.room.raise()
			return w, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-b.changed:
		case <-later:
		}
	}
}

func (b *inbox) tryTake() (*window, <-chan time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	committed := b.in.Commits > b.gone.Commits
	switch {
	case b.paused.Load():
		return nil, nil
	case b.full():
	case len(b.taken) > 0:
		return nil, nil
	case committed:
		if wait := b.thinning(); wait > 0 {
			return nil, time.After(wait)
		}
	case b.in.IdleCommits == b.gone.IdleCommits:
		return nil, nil
	case !b.hurried && time.Since(b.rested) < idleEvery:
		return nil, time.After(idleEvery - time.Since(b.rested))
	}
	n := b.cut()
	w := &window{changes: b.changes[:n:n], oldest: b.oldest(), taken: time.Now()}
	for i := range n {
		w.counts.count(w.changes, i, b.sizes[i].bytes, b.inside)
		b.weight -= b.sizes[i].weight
	}
	b.gone.add(w.counts)
	b.hurried = b.hurried && b.holdsCommits()
	b.inside, b.began = w.changes[n-1].Op != change.Commit, w.oldest
	b.rested, b.taken = w.taken, append(b.taken, w)
	b.changes = append(make([]change.Change, 0, min(len(b.changes), 2*n)), b.changes[n:]...)
	b.sizes = slices.Delete(b.sizes, 0, n)
	return w, nil
}

// cut returns the length of the next window.
func (b *inbox) cut() int {
	rows, weight, whole := 0, 0, 0
	var last *change.Table
	b.ordered = false
	tables := map[*change.Table]bool{}
	for i := range b.changes {
		switch op := b.changes[i].Op; {
		case op == change.Commit && b.inside:
			return i + 1
		case op == change.Commit:
			whole = i + 1
		case op > change.Commit && rows > 0 && (rows == b.limit || weight > windowBytes):
			return cmp.Or(whole, i)
		case op > change.Commit:
			if rows++; b.changes[i].Table != last {
				last = b.changes[i].Table
				tables[last], b.ordered = true, b.ordered || b.inOrder[last]
			}
			if whole > 0 && (len(tables) > windowTables || b.ordered && rows > change.Crowd) {
				return whole
			}
		}
		weight += b.sizes[i].weight
	}
	return cmp.Or(whole, len(b.changes))
}

// oldest returns when the first transaction that waits was committed on the source.
func (b *inbox) oldest() time.Time {
	if b.inside {
		return b.began
	}
	for i := range b.changes {
		if b.changes[i].Op == change.Begin {
			return b.changes[i].Event.Time
		}
	}
	return time.Time{}
}

// done says that the oldest window taken has been written.
func (b *inbox) done() {
	b.mu.Lock()
	defer b.mu.Unlock()
	w := b.taken[0]
	b.out.add(w.counts)
	if end := &w.changes[len(w.changes)-1]; end.Op == change.Commit {
		b.last = *end.Event
	}
	b.taken = slices.Delete(b.taken, 0, 1)
	b.changed.raise()
}

func (b *inbox) lastCommit() change.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.last
}

func (b *inbox) addTo(p *SlotProgress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p.In.add(b.in.less(b.forgotten))
	p.Out.add(b.out.less(b.forgotten))
	p.Open = p.Open || b.inside
	if b.last.Position > p.Last.Position {
		p.Last = b.last
	}
	oldest := b.oldest()
	if len(b.taken) > 0 {
		oldest = b.taken[0].oldest
		p.Writing = max(p.Writing, time.Since(b.taken[0].taken))
	}
	if !oldest.IsZero() && b.in.Changes > b.out.Changes {
		p.Lag = max(p.Lag, time.Since(oldest))
	}
}
