package apply

import (
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/change/changetest"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// own takes a database over for one slot, and pairs each of its tables with itself.
func own(t *testing.T, db *pgtest.DB) (o change.Owner, tables map[string]*change.Table, pairs []*change.Pair) {
	t.Helper()
	ctx := t.Context()
	target, err := Open(ctx, Options{URL: db.URL, Name: "rig", Schema: "pontoon_rig"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = target.Close() })
	catalog, err := target.Catalog(ctx, func(change.Name) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	tables = map[string]*change.Table{}
	for _, table := range catalog.Tables {
		tables[table.Name.Name], pairs = table, append(pairs, changetest.PairOf(table))
	}
	if o, err = target.Own(ctx, change.Claim{Copy: "one", Source: "there"}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = o.Close() })
	if err := o.SetSlots(ctx, change.Slots{Positions: map[string]change.Position{"slot1": "0"}}); err != nil {
		t.Fatal(err)
	}
	return o, tables, pairs
}

// openSink is own for a test that writes changes. Adjust sees each pair first.
func openSink(t *testing.T, db *pgtest.DB, adjust func(*change.Pair)) (*sink, []*change.Pair) {
	t.Helper()
	o, _, pairs := own(t, db)
	for _, pair := range pairs {
		adjust(pair)
	}
	s, err := o.Sink(t.Context(), pairs, []string{"slot1"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s.(*sink), pairs
}

func commit(t *testing.T, s *sink, changes ...change.Change) error {
	if err := s.Prepare(changes)(t.Context()); err != nil {
		return err
	}
	return s.Commit(t.Context(), &change.Event{Position: "1"})
}

func row(numbers ...int64) (values []change.Value) {
	for _, n := range numbers {
		values = append(values, change.IntValue(n))
	}
	return values
}

func awaitWaiters(db *pgtest.DB, want string) {
	for db.Lines("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")[0] != want {
		time.Sleep(10 * time.Millisecond)
	}
}
