package postgres

import (
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

const partitionedNumbers = `CREATE TABLE t (n int PRIMARY KEY) PARTITION BY HASH (n);
	CREATE TABLE a PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE b PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO t SELECT generate_series(0, 9999)`

func TestPagesLastUntilAPartitionIsRewritten(t *testing.T) {
	source := pgtest.New(t, partitionedNumbers)
	db := open(t, source.URL)
	pair := pairOfT(t, db)
	first := snapshotOf(t, db, pair)
	pages, lasting := first.Pages(pair)
	if len(pages) < 2 || !lasting {
		t.Fatalf("got %v, lasting: %v", pages, lasting)
	}
	wantNoFullScan(t, first, pair, pages[1])

	source.Exec("INSERT INTO t SELECT generate_series(10000, 19999)")
	grown := snapshotOf(t, db, pair)
	wantNumbers(t, must(read(t, grown, pair, change.Selection{Chunks: pages})), 20000, 1)
	keys := must(grown.Split(t.Context(), pair))
	source.Exec("VACUUM FULL b")
	rewritten := snapshotOf(t, db, pair)

	if grown.Moved(pair, pages[0]) || !rewritten.Moved(pair, pages[0]) {
		t.Error("the pages do not count as moved by the rewrite alone")
	}
	if rewritten.Moved(pair, keys[0]) {
		t.Error("a range of keys counts as moved")
	}
}

func TestPagesDoNotLastWithoutTheWAL(t *testing.T) {
	db := open(t, pgtest.New(t, partitionedNumbers).URL)
	pair := pairOfT(t, db)
	pages, _ := snapshotOf(t, db, pair).Pages(pair)
	s := must(db.Peek(t.Context(), []*change.Pair{pair})).(peek)
	defer s.Close()

	if _, lasting := s.Pages(pair); lasting || !s.Moved(pair, pages[0]) {
		t.Error("pages are trusted although no stream tells of each row that moves")
	}
}

func TestPagesMoveWhenAPartitionHasBeenAway(t *testing.T) {
	source := pgtest.New(t, partitionedNumbers)
	db := open(t, source.URL)
	pair := pairOfT(t, db)
	pages, _ := snapshotOf(t, db, pair).Pages(pair)

	source.Exec("ALTER TABLE t DETACH PARTITION b; UPDATE b SET n = n; ALTER TABLE t ATTACH PARTITION b FOR VALUES WITH (MODULUS 2, REMAINDER 1)")

	if !snapshotOf(t, db, pair).Moved(pair, pages[0]) {
		t.Error("the pages are trusted, although no stream has seen the update")
	}
}

func TestATableOfManyPartitionsIsSplitByItsKey(t *testing.T) {
	db := open(t, pgtest.New(t, `CREATE TABLE t (n int PRIMARY KEY) PARTITION BY RANGE (n);
		DO $$ BEGIN FOR p IN 0..100 LOOP EXECUTE format('CREATE TABLE t%s PARTITION OF t FOR VALUES FROM (%1$s * 9) TO (%1$s * 9 + 9)', p); END LOOP; END $$;
		INSERT INTO t SELECT generate_series(0, 900)`).URL)
	pair := pairOfT(t, db)
	s := snapshotOf(t, db, pair)

	if _, lasting := s.Pages(pair); lasting || (Ranges{}).Start(must(change.SplitOnce(t.Context(), s, pair))[1])[0] == '(' {
		t.Error("each reader would lock the indexes of every partition")
	}
}
