package stream_test

import (
	"fmt"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
)

func TestAPurgeDeletesExactlyItsKeysAndNoticesAMissingOne(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT g FROM generate_series(-20, 40) g WHERE g <> 33")
	purge := func(from, to int) (deletes []change.Change) {
		for id := to; id >= from; id-- {
			deletes = append(deletes, r.delete("t", fmt.Sprint(id)))
		}
		return deletes
	}
	r.commit(append(purge(-19, 4), purge(6, 29)...)...)
	r.commit(purge(30, 39)...)
	r.wantIncident("UPDCNT0 DELETE (id)=(33)")
	r.db.Want("SELECT string_agg(id::text, ' ' ORDER BY id) FROM t", "-20 5 30 31 32 34 35 36 37 38 39 40")
}

func TestABulkUpdateChangesExactlyItsKeysAndNoticesAMissingOne(t *testing.T) {
	// The statistics are those of an empty table.
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, n int); ANALYZE t; INSERT INTO t SELECT g, 0 FROM generate_series(-3000, 41000) g WHERE g <> 39000")
	r.window = 20_000 // which takes several statements
	everyOther := func(from, to int) (updates []change.Change) {
		for id := to; id >= from; id -= 2 {
			updates = append(updates, r.update("t", fmt.Sprint(id, "|-"), fmt.Sprint(id, "|", id)))
		}
		return updates
	}
	r.commit(everyOther(-2000, 20000)...)
	r.must(r.run())
	r.commit(everyOther(20002, 40000)...)
	r.wantIncident("UPDCNT0 UPDATE (id)=(39000)")
	r.db.Want("SELECT count(*) FROM t WHERE n <> CASE WHEN id BETWEEN -2000 AND 20000 AND id % 2 = 0 THEN id ELSE 0 END", "0")
}

// Rereading the table for each of these rows would outlast the rig's patience.
func TestABulkChangeToAKeylessTableHitsEachCopyOnce(t *testing.T) {
	const rows = 40_000
	r := newRig(t, fmt.Sprintf("CREATE TABLE t (n int, note text); INSERT INTO t SELECT g / 2, 'old' FROM generate_series(0, %d) g; ANALYZE t", rows-1))
	r.window = rows
	var changes []change.Change
	for n := range rows / 2 {
		old := fmt.Sprint(n, "|old")
		changes = append(changes, r.update("t", old, "-|new"), r.delete("t", old))
	}
	r.commit(changes...)
	r.must(r.run())
	r.db.Want("SELECT note, count(*), count(DISTINCT n) FROM t GROUP BY 1", "new|20000|20000")
}
