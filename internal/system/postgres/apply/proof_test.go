package apply

import (
	"fmt"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestAProofFindsWhatTheReplicaRoleLetsPass(t *testing.T) {
	db := pgtest.New(t, `
		CREATE TABLE parent (id int PRIMARY KEY, code int UNIQUE);
		CREATE TABLE child (id int PRIMARY KEY, parent int CONSTRAINT by_id REFERENCES parent, place int CONSTRAINT places UNIQUE DEFERRABLE);
		CREATE TABLE other (id int PRIMARY KEY, code int CONSTRAINT by_code REFERENCES parent (code), room int,
			CONSTRAINT rooms EXCLUDE (room WITH =) DEFERRABLE);
		INSERT INTO parent VALUES (1, 10), (2, 20), (3, 30); INSERT INTO child VALUES (1, 1, 1); INSERT INTO other VALUES (1, 20, 1);
		SET LOCAL session_replication_role = replica; INSERT INTO child VALUES (2, 99, 2)`)
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	o, tables, pairs := own(t, db)
	proof, err := o.(change.Prover).Prove(ctx, pairs)
	must(err)
	defer proof.Close()
	sink, err := o.Sink(ctx, pairs, []string{"slot1"})
	must(err)
	defer sink.Close()

	child, parent, other := tables["child"], tables["parent"], tables["other"]
	for i, step := range []struct {
		change.Change
		want string
	}{
		{change.Change{Op: change.Insert, Table: child, New: row(3, 1, 3)}, "[by_id]"}, // the old orphan, which no later check looks at
		{change.Change{Op: change.Insert, Table: child, New: row(4, 2, 4)}, "[]"},
		{change.Change{Op: change.Delete, Table: parent, Old: row(3, 30)}, "[]"},
		{change.Change{Op: change.Update, Table: child, New: row(4, 3, 4)}, "[by_id]"},
		{change.Change{Op: change.Insert, Table: child, New: row(5, 1, 1)}, "[places]"},
		{change.Change{Op: change.Insert, Table: other, New: row(2, 20, 1)}, "[rooms]"},
		{change.Change{Op: change.Delete, Table: parent, Old: row(1, 10)}, "[by_id]"},
		{change.Change{Op: change.Update, Table: parent, New: row(2, 21)}, "[by_code]"},
	} {
		at := &change.Event{Position: change.Position(fmt.Sprint(i + 1))}
		must(sink.Prepare([]change.Change{{Op: change.Begin, Event: at}, step.Change, {Op: change.Commit, Event: at}})(ctx))
		must(sink.Commit(ctx, at))
		breaches, err := proof.Check(ctx)
		must(err)
		var names []string
		for _, breach := range breaches {
			if names = append(names, breach.Constraint); len(db.Lines(breach.Query)) == 0 {
				t.Errorf("%s lists nothing", breach.Query)
			}
		}
		if got := fmt.Sprint(names); got != step.want {
			t.Errorf("step %d: %s are broken, not %s", i, got, step.want)
		}
	}
}
