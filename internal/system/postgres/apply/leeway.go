package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A leeway lets one change pass without touching a row: a discard query drops
// it, or the table ignores missing rows. Its statements share one pipeline, so
// the server holds back what is discarded, and each count is judged by those before it.
type leeway struct {
	table     *table
	sum       change.Sum
	discarded bool
	holders   int // rows that have the change's key
	changed   int
	passed    bool // without being written
}

const (
	notDiscarded = "current_setting('pontoon.discarded') = 'false'"
	microsSpent  = "(date_part('epoch', clock_timestamp() - statement_timestamp()) * 1e6)::bigint"
)

// withLeeway surrounds the statements of one change with those that may excuse it.
func (t *table) withLeeway(c *change.Change, own []statement) (list []statement) {
	l := &leeway{table: t, sum: c.Sum(), holders: 1}
	noRow := t.pair.NoRow
	if c.Op == change.Insert {
		noRow = change.NoRowStops
	}
	if t.pair.Discard != nil {
		list = append(list, l.test(c))
	}
	switch noRow {
	case change.NoRowPasses:
		if t.pair.Target.Reactive {
			list = t.appendLock(list, forNoKeyUpdate, c.Before())
		}
		list = append(list, noting(t.vacant([][]change.Value{c.Before()}), &l.holders))
	case change.NoRowCounted:
		list = append(list, control("SELECT set_config('ORA2PG.DISCARD', '0', false)"))
	}
	for _, s := range own {
		switch {
		case t.pair.Discard == nil:
		case s.want == anyCount: // an insert has no WHERE of its own
			s.sql += " WHERE " + notDiscarded
		default:
			s.sql += " AND " + notDiscarded
		}
		s.accepts = func(got int) bool { return l.accepts(noRow, s.want, got) }
		list = append(list, s)
	}
	if noRow == change.NoRowCounted {
		list = append(list, statement{
			table: t, want: 1, phase: change.PhaseCount, sql: "SELECT FROM generate_series(1, least(current_setting('ORA2PG.DISCARD')::int, 2))",
			accepts: func(counted int) bool { return l.discarded || l.changed+counted == 1 },
		})
	}
	list[len(list)-1].ends = l
	return list
}

func noting(s statement, count *int) statement {
	s.accepts = func(got int) bool {
		*count = got
		return true
	}
	return s
}

// unwritten reports whether the change has reached neither a row nor a trigger.
func (l *leeway) unwritten() bool { return l.discarded || l.holders == 0 }

func (l *leeway) accepts(noRow change.NoRow, want, got int) bool {
	pair := l.table.pair
	switch l.changed = got; {
	case l.unwritten():
		l.passed = true
	case want == 1 && got == 0:
		// If a row is there, only a rule or a trigger may have kept it from changing.
		l.passed = noRow == change.NoRowCounted || noRow == change.NoRowPasses && pair.Target.Reactive && (l.holders == 1 || pair.Keyless && !l.table.blind)
	default:
		return want == anyCount || want == got
	}
	return l.passed
}

// test runs the discard query. The server times it, since a pipeline's answers arrive together.
func (l *leeway) test(c *change.Change) statement {
	t, discard := l.table, l.table.pair.Discard
	old := c.Op == change.Delete || c.Op == change.Update && discard.BindsOld
	var in input
	row := make([]change.Value, len(t.pair.Source.Columns))
	query := fill(discard.Query, func(name string) string {
		bound := t.columns[slices.IndexFunc(t.columns, func(c *column) bool { return c.Name == name })]
		if row[bound.source] = c.Cell(bound.source, old, bound.inKey); row[bound.source].Kind == change.Absent {
			in.err = fmt.Errorf("the discard query needs column %s, which was not logged when the change was made", name)
		}
		return "pontoon_row" + in.values(bound, [][]change.Value{row})[len("u"):]
	})
	s := t.statement(&in, 1, "SELECT set_config('pontoon.discarded', (EXISTS (%s) <> %t)::text, true), %s FROM (SELECT * FROM %s) pontoon_row",
		query, discard.IfNoRow, microsSpent, in.from())
	s.phase = change.PhaseDiscard
	s.reads = func(row [][]byte) {
		micros, _ := strconv.Atoi(string(row[1])) // a bigint
		l.discarded, l.sum.Queried = string(row[0]) == "true", time.Duration(max(micros, 1))*time.Microsecond
		l.passed = l.discarded
	}
	return s
}

// discardsUnsent reports whether the discard query drops a change that could not be sent, such as for a misfit.
func (s *session) discardsUnsent(ctx context.Context, t *table, c *change.Change) (bool, error) {
	l := &leeway{table: t, sum: c.Sum()}
	test := l.test(c)
	test.ends = l
	err := s.attempt(ctx, []statement{test})
	if _, failed := errors.AsType[*failure](err); failed {
		return false, nil
	}
	return l.discarded, err
}

// discards counts the changes that passed without being written, and those that a query has judged.
type discards struct{ open, committed, queried change.Sums }

func (d *discards) note(written []statement) {
	for i := range written {
		l := written[i].ends
		if l != nil && l.passed {
			d.open.Add(l.sum)
		}
		if l != nil && l.sum.Queried > 0 {
			d.queried.Add(l.sum)
		}
	}
}

// Discarded measures the changes of the latest commit that a discard query dropped, or that were let pass without a row.
func (s *sink) Discarded() change.Sums { return s.discards.committed }

// Queried measures the changes that a discard query has judged since the last call.
func (s *sink) Queried() (sums change.Sums) {
	sums, s.discards.queried = s.discards.queried, nil
	return sums
}
