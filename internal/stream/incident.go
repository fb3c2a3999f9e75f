package stream

import (
	"context"
	"errors"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
)

func unfitFault(c change.Change, at int) *change.Fault {
	fault := &change.Fault{
		Change: c, At: at, Code: change.CodeUnfit, Message: change.Printable(c.Event.Text),
		Remedy: "do as the message says, or decide skip to do without this change",
	}
	if c.Op == change.DDL {
		fault.Message = "the source's definition changed: " + fault.Message
		fault.Remedy = "make the same change in the target, then decide skip"
	}
	return fault
}

// A stall is an incident after which its transaction must be written anew.
type stall struct {
	id       int64
	change   change.Change
	decision change.Decision
}

func (*stall) Error() string { return "an incident has stalled the transaction" }

// pass adds a piece to the open transaction, and goes on in place after a change
// that is skipped at once. Its steps then start small and double, so that many
// faults cost no more than the changes between them. Write may be nil.
func (s *slot) pass(ctx context.Context, changes []change.Change, write change.Write) error {
	for step := len(changes); len(changes) > 0; write = nil {
		part := changes[:min(step, len(changes))]
		if write == nil {
			write = s.prepare(part)
		}
		err := write(ctx)
		fault, ok := errors.AsType[*change.Fault](err)
		if !ok && err != nil {
			return err
		}
		if !ok {
			s.written += s.window.bytesOf(part)
			changes, step = changes[len(part):], 2*step
			continue
		}
		s.written += s.window.bytesOf(changes[:fault.At])
		if fault.Change.Op > change.Commit && s.dropsParked(fault.Change) {
			changes = slices.DeleteFunc(slices.Clone(changes[fault.At:]), s.dropsParked)
			continue
		}
		stalled, err := s.report(ctx, fault, int64(fault.Change.Bytes()))
		if err != nil {
			return err
		}
		if stalled.decision != change.Skip || fault.Change.Op <= change.Commit {
			return stalled
		}
		if err := s.skip(&stalled.change); err != nil {
			return err
		}
		changes, step = changes[fault.At+1:], 1
	}
	return nil
}

// bytesOf does not measure the window itself again.
func (w *window) bytesOf(changes []change.Change) (bytes int64) {
	if len(changes) == len(w.changes) && &changes[0] == &w.changes[0] {
		return w.counts.Bytes
	}
	for i := range changes {
		bytes += int64(changes[i].Bytes())
	}
	return bytes
}

// repeat writes the open transaction again, once that is decided. Nothing is held open in the target meanwhile.
func (s *slot) repeat(ctx context.Context, stalled *stall) error {
	err := s.sink.Rollback(ctx)
	if err == nil && stalled.decision == change.Undecided {
		s.incident.Store(stalled.id)
		stalled.decision, err = s.job.Operator.Await(ctx, stalled.id)
		s.incident.Store(0)
	}
	if err == nil && stalled.decision == change.Park {
		err = s.parkFor(ctx, &stalled.change)
	}
	if err == nil && stalled.decision == change.Skip {
		err = s.skip(&stalled.change)
	}
	if err != nil {
		return err
	}
	s.written = 0
	s.repeating.Store(true)
	return s.open.Replay(func(batch *change.Batch) error {
		left := batch.Changes[:0]
		for _, c := range batch.Changes {
			skipped, err := s.skips.Get(uint64(c.Seq))
			if err != nil {
				return err
			}
			if c.Op <= change.Commit || skipped == 0 && !s.dropsParked(c) {
				left = append(left, c)
			}
		}
		return s.pass(ctx, left, nil)
	})
}

func (s *slot) skip(c *change.Change) error {
	s.skipped.Add(c.Sum())
	return s.skips.Set(uint64(c.Seq), 1)
}

func (s *slot) report(ctx context.Context, fault *change.Fault, bytes int64) (*stall, error) {
	incident, err := s.describe(fault)
	if err != nil {
		return nil, err
	}
	incident.TransactionBytes = s.written + bytes
	id, decision, err := s.job.Operator.Report(ctx, incident)
	return &stall{id, incident.Change, decision}, err
}

func (s *slot) describe(fault *change.Fault) (incident *change.Incident, err error) {
	incident = &change.Incident{
		Fault: *fault, Slot: s.name, Position: s.begin.Position, Number: s.begin.Number,
		Repeated: s.repeating.Load(), WindowChanges: s.window.counts.Changes, WindowBytes: s.window.counts.Bytes,
	}
	c := &incident.Change
	if c.Op == 0 { // the sink knows only its number
		err = s.open.Replay(func(batch *change.Batch) error {
			if i := slices.IndexFunc(batch.Changes, func(o change.Change) bool { return o.Op > change.Commit && o.Seq == c.Seq }); i >= 0 {
				*c = batch.Changes[i]
			}
			return nil
		})
	}
	if c.Table == nil {
		return incident, err
	}
	if pair := s.pairs[c.Table.Name]; pair != nil {
		incident.Target = pair.Target.Name
		if c.Op.IsRow() {
			incident.Key = pair.DescribeKey(inShapeOf(pair.Source, c))
		}
	}
	return incident, err
}

// inShapeOf returns the identifying row of a change whose table may be another version.
func inShapeOf(table *change.Table, c *change.Change) []change.Value {
	row := make([]change.Value, len(table.Columns))
	for i, column := range c.Table.Columns {
		if place := table.ColumnIndex(column.Name); place >= 0 {
			row[place] = c.Before()[i]
		}
	}
	return row
}
