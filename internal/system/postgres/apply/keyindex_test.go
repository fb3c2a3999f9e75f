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
