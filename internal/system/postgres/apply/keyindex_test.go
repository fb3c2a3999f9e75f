package apply

import (
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestAnIndexThatIgnoresCaseLetsNoChangeReachAnotherSpelling(t *testing.T) {
	const codes = `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE codes (code text NOT NULL); CREATE UNIQUE INDEX ON codes (code COLLATE caseless); INSERT INTO codes VALUES ('a'), ('b'), ('c')`
	for name, define := range map[string]string{"alone": codes, "beside another index": codes + "; CREATE INDEX ON codes (code)"} {
		t.Run(name, func(t *testing.T) {
			db := pgtest.New(t, define)
			s, pairs := openSink(t, db, func(pair *change.Pair) { pair.NoRow = change.NoRowPasses })
			remove := func(code string) change.Change {
				return change.Change{Op: change.Delete, Table: pairs[0].Source, Old: []change.Value{change.TextValue(code)}}
			}

			if err := commit(t, s, remove("A"), remove("B"), remove("c")); err != nil {
				t.Fatal(err)
			}

			db.Want("SELECT code FROM codes ORDER BY 1", "a", "b")
		})
	}
}

func TestAnIndexWhoseOrderHasNoNameStillTakesChanges(t *testing.T) {
	db := newLines(t, `CREATE FUNCTION backwards(int, int) RETURNS int IMMUTABLE RETURN btint4cmp($2, $1);
		CREATE OPERATOR CLASS backwards_ops FOR TYPE int USING btree AS OPERATOR 1 >, OPERATOR 3 =, OPERATOR 5 <, FUNCTION 1 backwards;
		CREATE TABLE # (tenant int, id int NOT NULL, line int, n int); CREATE UNIQUE INDEX ON # (id backwards_ops)`)
	s, pairs := openSink(t, db, func(*change.Pair) {})
	if known := newTable(pairs[0]).index; known != nil {
		t.Errorf("it is taken to be in the order of %v", names(known))
	}

	if err := commit(t, s, change.Change{Op: change.Delete, Table: pairs[0].Source, Old: row(1, 2, 0, 0)}); err != nil {
		t.Fatal(err)
	}

	db.Want("SELECT id FROM lines ORDER BY 1", "1", "3", "4", "5")
}
