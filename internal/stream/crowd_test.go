package stream_test

import (
	"fmt"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
)

const places = "CREATE TABLE t (id int PRIMARY KEY, place int UNIQUE); INSERT INTO t SELECT g, g FROM generate_series(1, 4000) g"

func newCrowdedRig(t *testing.T, schema string) *rig {
	r := newRig(t, schema)
	r.window, r.batch = 50_000, 50_000
	return r
}

func (r *rig) swap(a int) {
	move := func(id, from, to int) change.Change {
		return r.update("t", fmt.Sprint(id, "|", from), fmt.Sprint(id, "|", to))
	}
	r.commit(move(a, a, -1), move(a+1, a+1, a), move(a, -1, a+1))
}

func TestSwapsThroughOneSpareValueAreCommittedAFewAtATime(t *testing.T) {
	r := newCrowdedRig(t, places)
	for a := 1; a < 4000; a += 2 {
		r.swap(a)
	}
	commits := 0
	r.committed = func(change.Position) error { commits++; return nil }

	r.must(r.run())

	r.db.Want("SELECT count(*) FROM t WHERE place = id + id % 2 * 2 - 1", "4000")
	if commits < 6000/change.Crowd {
		t.Errorf("there were %d commits", commits)
	}
}

func TestAFaultAmongManySwapsStopsAtItsTransaction(t *testing.T) {
	r := newCrowdedRig(t, places)
	for a := 1; a < 4000; a += 2 {
		if r.swap(a); a == 2999 {
			r.commit(r.insert("t", "5000|5000"), r.insert("t", "5001|7"))
		}
	}

	r.wantIncident("23505 INSERT (id)=(5001)")
	r.db.Want("SELECT count(*), count(*) FILTER (WHERE place <> id) FROM t", "4000|3000")
	r.decide = skipAll
	r.must(r.run())

	r.db.Want("SELECT count(*), count(*) FILTER (WHERE place <> id) FROM t", "4001|4000")
}

func TestTransactionsUnderATriggerAreCommittedAFewAtATimeAndWhole(t *testing.T) {
	r := newCrowdedRig(t, `CREATE TABLE t (id int PRIMARY KEY, source int, target xid8);
		CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.target = pg_current_xact_id(); RETURN NEW; END';
		CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION stamp(); ALTER TABLE t ENABLE REPLICA TRIGGER stamp`)
	id := 0
	for source, size := range []int{300, 300, 300, 300, 2500, 300, 300} {
		rows := make([]change.Change, size)
		for i := range rows {
			id++
			rows[i] = r.insert("t", fmt.Sprint(id, "|", source, "|NULL"))
		}
		r.commit(rows...)
	}

	r.must(r.run())

	r.db.Want("SELECT array_agg(DISTINCT source) FROM t GROUP BY target ORDER BY 1", "{0,1,2}", "{3}", "{4}", "{5,6}")
}
