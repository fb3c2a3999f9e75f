package stream

import (
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
)

func TestAWindowOfManyTablesClosesBetweenTransactions(t *testing.T) {
	windowOf := func(transactions, tablesEach int) int {
		b := &inbox{limit: 50_000}
		for range transactions {
			b.changes = append(b.changes, change.Change{Op: change.Begin})
			for range tablesEach {
				b.changes = append(b.changes, change.Change{Op: change.Insert, Table: new(change.Table)})
			}
			b.changes = append(b.changes, change.Change{Op: change.Commit})
		}
		b.sizes = make([]size, len(b.changes))
		return b.cut()
	}
	if got := windowOf(1000, 1); got != 3*windowTables {
		t.Errorf("small transactions make a window of %d changes", got)
	}
	if got := windowOf(2, 1000); got != 1002 {
		t.Errorf("wide transactions make a window of %d changes", got)
	}
}
