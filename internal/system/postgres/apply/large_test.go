package apply

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

const outgrownDocs = "CREATE TABLE docs (id int PRIMARY KEY, body oid)" + unvacuumed + `;
	INSERT INTO docs VALUES (1); ANALYZE docs; INSERT INTO docs SELECT generate_series(2, 100)`

func TestUpdatesLeaveNoLargeObjectButTheirRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "body")
	if err := os.WriteFile(path, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, body := range map[string]change.Value{"sent": {Kind: change.Bytes, B: []byte("x")}, "uploaded": {Kind: change.Large, N: 1, B: []byte(path)}} {
		t.Run(name, func(t *testing.T) {
			db := pgtest.New(t, outgrownDocs)
			s, pairs := openSink(t, db, func(pair *change.Pair) { pair.NoRow = change.NoRowPasses })
			update := func(id int64) change.Change {
				return change.Change{Op: change.Update, Table: pairs[0].Source, New: append(row(id), body)}
			}

			if err := commit(t, s, update(50), update(999)); err != nil {
				t.Fatal(err)
			}

			db.Want("SELECT id, lo_get(oid) FROM pg_largeobject_metadata LEFT JOIN docs ON body = oid", `50|\x78`)
		})
	}
}
