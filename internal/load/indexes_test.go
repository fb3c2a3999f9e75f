package load_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnIndexWhoseNameWasTakenMeanwhileIsNotPassedOver(t *testing.T) {
	r := newRig(t, "CREATE TABLE a (id int PRIMARY KEY, code int); CREATE UNIQUE INDEX codes ON a (code)", "")
	r.target.Exec("CREATE TABLE codes ()")
	if err := r.job.Owner.Schema().BuildIndexes(t.Context(), 1); !strings.Contains(fmt.Sprint(err), "already exists") {
		t.Fatalf("got %v", err)
	}
	r.target.Exec("DROP TABLE codes")
	r.check(r.job.Owner.Schema().BuildIndexes(t.Context(), 1))
	r.target.Want("SELECT tablename FROM pg_indexes WHERE indexname = 'codes'", "a")
}

func TestEachTableIsAnalyzedOnceItHasItsIndexes(t *testing.T) {
	r := newRig(t, `CREATE TABLE a (id int PRIMARY KEY, name text); CREATE INDEX lowered ON a (lower(name)); CREATE TABLE b (id int PRIMARY KEY);
		INSERT INTO a SELECT g, g FROM generate_series(1, 300) g; INSERT INTO b SELECT id FROM a`, "")
	r.check(r.load())
	r.check(r.job.Owner.Schema().BuildIndexes(t.Context(), 4))
	r.target.Want("SELECT DISTINCT tablename FROM pg_stats WHERE schemaname = 'public' ORDER BY 1", "a", "b", "lowered")
}
