// Package apply writes to PostgreSQL: changes as a few set-based statements
// per window, loaded rows, definitions, and the record of how far each has come.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/fold"
)

// A sink writes windows. It first tries each table's net effect, and on a
// failure narrows down: that table in source order, then halves, then one change.
type sink struct {
	*session
	owner  *owner
	slots  []string
	tables map[*change.Table]*table
	begun  bool
	// waiting lists the tables whose rows pass through a waiting room until the source commit.
	waiting []*table
}

// Prepare implements change.Sink.
func (s *sink) Prepare(window []change.Change) change.Write {
	if proof := s.owner.proof.Load(); proof != nil {
		proof.note(window)
	}
	n := run(window, false)
	prepared := s.statements(window[:n], nil, nil)
	return func(ctx context.Context) error {
		s.begin()
		w := writing{sink: s, window: window, ordered: map[*table]bool{}}
		if len(s.waiting) > 0 {
			return w.write(ctx, window)
		}
		if err := w.attempt(ctx, window[:n], prepared); err != nil {
			return err
		}
		return w.write(ctx, window[n:])
	}
}

func (s *sink) begin() {
	if !s.begun {
		s.begun = true
		s.pending = append(s.pending, control("BEGIN"), control(s.owner.tag))
		s.pending = append(s.pending, s.owner.fence(s.slots)...)
	}
}

// run counts the leading changes that can go to the server together.
func run(changes []change.Change, waiting bool) int {
	for i := range changes {
		if c := &changes[i]; c.Op == change.Truncate || waiting && c.Op == change.Commit || slices.ContainsFunc(c.New, change.Value.IsLarge) {
			return i
		}
	}
	return len(changes)
}

// statements folds what it can. The rest keeps its order, after the folded tables.
func (s *sink) statements(changes []change.Change, ordered map[*table]bool, waiting []*table) []statement {
	var tables []*table
	byTable := map[*table][]*change.Change{}
	reactive := false
	for i := 0; i < len(changes); {
		first := &changes[i]
		if !first.Op.IsRow() {
			i++
			continue
		}
		t := s.tables[first.Table]
		rows, known := byTable[t]
		if !known {
			tables, reactive = append(tables, t), reactive || t.pair.InOrder()
		}
		for ; i < len(changes) && changes[i].Table == first.Table; i++ {
			rows = append(rows, &changes[i])
		}
		byTable[t] = rows
	}
	var list []statement
	for _, t := range tables {
		// A trigger may read any table, so it needs them all as the source had them.
		if reactive || ordered[t] || t.blind || slices.Contains(waiting, t) {
			continue
		}
		if net, ok := fold.Rows(t.pair, t.enforced, byTable[t]); ok {
			list = t.appendNet(list, net)
			delete(byTable, t)
		}
	}
	for i := 0; i < len(changes) && len(byTable) > 0; i++ {
		if t := s.tables[changes[i].Table]; byTable[t] != nil {
			list = t.appendOne(list, &changes[i], slices.Contains(waiting, t))
		}
	}
	return list
}

var errNoKey = errors.New("the source did not send the row's key")

func (t *table) appendOne(list []statement, c *change.Change, waits bool) []statement {
	switch {
	case c.Op != change.Insert && !t.pair.HasKey(c.Before()):
		return append(list, statement{table: t, err: errNoKey})
	case waits:
		return t.appendWaiting(list, c)
	case t.pair.Discard != nil || t.pair.NoRow != change.NoRowStops:
		return append(list, t.withLeeway(c, t.appendNet(nil, fold.One(t.pair, t.enforced, c)))...)
	default:
		return t.appendNet(list, fold.One(t.pair, t.enforced, c))
	}
}

// A writing is the progress of one window.
type writing struct {
	*sink
	window  []change.Change
	ordered map[*table]bool
	locked  *change.Change // the latest one whose row was locked for it
}

// place returns where a part of the window begins.
func (w *writing) place(part []change.Change) int { return cap(w.window) - cap(part) }

func (w *writing) write(ctx context.Context, changes []change.Change) error {
	for len(changes) > 0 {
		var err error
		n := run(changes, len(w.waiting) > 0)
		if n > 0 {
			err = w.attempt(ctx, changes[:n], w.statements(changes[:n], w.ordered, w.waiting))
		} else {
			n, err = 1, w.writeOne(ctx, changes[:1])
		}
		if err != nil {
			return err
		}
		changes = changes[n:]
	}
	return nil
}

func (w *writing) attempt(ctx context.Context, changes []change.Change, statements []statement) error {
	var failed *failure
	if err := w.session.attempt(ctx, statements); !errors.As(err, &failed) {
		return err
	}
	// A net effect is checked strictly. Only in order is it plain which changes miss their rows.
	if t := failed.statement.table; t.pair.NoRow == change.NoRowPasses && !w.ordered[t] {
		return w.writeInOrder(ctx, t, changes)
	}
	if len(changes) == 1 {
		return w.resolve(ctx, changes, failed)
	}
	// Rows that swap unique values fail as a set, and pass in order. A table
	// that must be scanned for each change is better served by halving.
	if t := failed.statement.table; t.enforced && !w.ordered[t] && violatesUnique(failed.cause) {
		return w.writeInOrder(ctx, t, changes)
	}
	half := len(changes) / 2
	if err := w.write(ctx, changes[:half]); err != nil {
		return err
	}
	return w.write(ctx, changes[half:])
}

func (w *writing) writeInOrder(ctx context.Context, t *table, changes []change.Change) error {
	if len(change.Uncrowded(w.window)) < len(w.window) {
		return change.ErrCrowded
	}
	w.ordered[t] = true
	return w.write(ctx, changes)
}

// writeOne writes a change that needs round trips of its own.
func (w *writing) writeOne(ctx context.Context, one []change.Change) error {
	c := &one[0]
	t := w.tables[c.Table]
	var err error
	switch c.Op {
	case change.Commit:
		return w.emptyRooms(ctx, w.place(one))
	case change.Truncate:
		if err := w.emptyRooms(ctx, w.place(one)); err != nil {
			return err
		}
		err = w.truncate(ctx, t, c)
	default:
		err = w.withUploads(ctx, t, c, func(uploaded *change.Change) []statement {
			return t.appendOne(nil, uploaded, slices.Contains(w.waiting, t))
		})
	}
	var failed *failure
	if errors.As(err, &failed) {
		return w.resolve(ctx, one, failed)
	}
	return err
}

// resolve deals with the one change that fails: it may yet pass by waiting, or is a fault.
func (w *writing) resolve(ctx context.Context, one []change.Change, failed *failure) error {
	c, t := &one[0], failed.statement.table
	if t.steered && failed.cause == nil && c.Op != change.Insert && w.locked != c { // another session may have moved the row
		w.locked = c
		if err := w.session.attempt(ctx, t.appendLock(nil, forNoKeyUpdate, c.Before())); err == nil {
			return w.write(ctx, one)
		} else if !errors.As(err, new(*failure)) {
			return err
		}
	}
	if t.pair.Discard != nil && c.Op.IsRow() && errors.As(failed.cause, new(*misfitError)) {
		if discarded, err := w.discardsUnsent(ctx, t, c); discarded || err != nil {
			return err
		}
	}
	waits := slices.Contains(w.waiting, t)
	if !waits && t.mayWait(c, failed) {
		if err := w.openRoom(ctx, t); err != nil {
			return err
		}
		return w.write(ctx, one)
	}
	if failed.cause == nil && failed.statement.want > 0 {
		var err error
		if failed.got, err = w.countHolders(ctx, t, c, waits); err != nil {
			return err
		}
	}
	return failed.fault(*c, w.place(one))
}

// Commit implements change.Sink.
func (s *sink) Commit(ctx context.Context, at *change.Event) error {
	s.begin()
	// COMMIT shares its round trip only with statements whose count is sure: the fence holds their rows.
	if slices.ContainsFunc(s.pending, func(st statement) bool { return st.want != anyCount }) {
		if err := s.run(ctx, nil); err != nil {
			return err
		}
	}
	s.begun = false
	if err := s.run(ctx, append(s.owner.advanceMirror(s.slots, at.Position), s.owner.advance(s.slots, at), control("COMMIT"))); blamesData(err) {
		return s.commitFault(err)
	} else if err != nil {
		return fmt.Errorf("commit position %s: %w", at.Position, err)
	}
	s.discards.open, s.discards.committed = nil, s.discards.open
	s.owner.advanced(s.slots, at.Position)
	return nil
}

// Rollback implements change.Sink.
func (s *sink) Rollback(ctx context.Context) error {
	s.begun, s.waiting = false, nil
	s.discards.open, s.discards.committed = nil, nil
	return s.rollback(ctx)
}

// Close implements change.Sink.
func (s *sink) Close() error { return closeConn(s.conn) }
