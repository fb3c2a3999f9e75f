package apply_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/change/changetest"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/system/oracle/apply"
	"github.com/pontoon-db/pontoon/internal/system/oracle/oracletest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// A rig writes to the stand-in's tables as if from a source that has the same ones.
type rig struct {
	*testing.T
	ora    *oracletest.Server
	target *apply.Target
	pairs  map[string]*change.Pair
	owner  change.Owner
	sink   change.Sink
	at     int
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func open(t *testing.T, ora *oracletest.Server, name string, sources ...*change.Table) *rig {
	r := &rig{T: t, ora: ora, pairs: map[string]*change.Pair{}}
	settings := &config.Settings{Name: name, Target: config.Target{URL: ora.URL}, Tables: []config.TableRule{{Match: "*.*", To: "app.*"}}}
	var err error
	r.target, err = apply.Open(t.Context(), settings, oracletest.Driver)
	r.must(err)
	t.Cleanup(func() { _ = r.target.Close() })
	catalog, err := r.target.Catalog(t.Context(), func(change.Name) bool { return true })
	r.must(err)
	source := &change.Catalog{Dialect: "postgres", Tables: sources}
	if sources == nil {
		source = catalog
	}
	p := plan.Make(settings, source, catalog, r.target.Naming())
	if len(p.Missing.Tables) > 0 {
		t.Fatalf("%s is not found in the target", p.Missing.Tables[0].Name)
	}
	for _, pair := range p.Pairs {
		r.pairs[strings.ToLower(pair.Source.Name.Name)] = pair
	}
	return r
}

func start(t *testing.T, script string) *rig {
	r := open(t, oracletest.New(t, script), "test")
	var err error
	r.owner, err = r.target.Own(t.Context(), change.Claim{Copy: "copy", Source: "source"})
	r.must(err)
	t.Cleanup(func() { _ = r.owner.Close() })
	r.must(r.owner.SetSlots(t.Context(), change.Slots{Positions: map[string]change.Position{"slot1": ""}}))
	var pairs []*change.Pair
	for _, pair := range r.pairs {
		pairs = append(pairs, pair)
	}
	r.sink, err = r.owner.Sink(t.Context(), pairs, []string{"slot1"})
	r.must(err)
	t.Cleanup(func() { _ = r.sink.Close() })
	return r
}

func row(cells ...any) (values []change.Value) {
	for _, cell := range cells {
		switch v := cell.(type) {
		case nil:
			values = append(values, change.NullValue)
		case int:
			values = append(values, change.IntValue(int64(v)))
		case string:
			values = append(values, change.TextValue(v))
		case change.Value:
			values = append(values, v)
		}
	}
	return values
}

func (r *rig) change(op change.Op, table string, before, after []change.Value) change.Change {
	return change.Change{Op: op, Table: r.pairs[table].Source, Old: before, New: after}
}

func (r *rig) insert(table string, cells ...any) change.Change {
	return r.change(change.Insert, table, nil, row(cells...))
}

func (r *rig) commit(changes ...change.Change) {
	r.Helper()
	r.at++
	r.must(r.sink.Prepare(changes)(r.Context()))
	r.must(r.sink.Commit(r.Context(), &change.Event{Position: change.Position(fmt.Sprintf("%04d", r.at))}))
}

// wantFault wants the last change to be at fault.
func (r *rig) wantFault(code, says string, changes ...change.Change) {
	r.Helper()
	fault, ok := errors.AsType[*change.Fault](r.sink.Prepare(changes)(r.Context()))
	if !ok || fault.Code != code || fault.At != len(changes)-1 || !strings.Contains(fault.Message, says) {
		r.Errorf("got the fault %#v, want %s %q at the last change", fault, code, says)
	}
	r.must(r.sink.Rollback(r.Context()))
}

func (r *rig) want(query string, rows ...string) {
	r.Helper()
	if got := r.ora.PG.Lines(query + " ORDER BY 1"); !slices.Equal(got, rows) {
		r.Errorf("%s gives %.80q, want %.80q", query, got, rows)
	}
}

func TestContract(t *testing.T) {
	ora := oracletest.New(t, "CREATE TABLE notes (id NUMBER(9) PRIMARY KEY, note CLOB)")
	migrations := 0
	changetest.TestTarget(t, func(t *testing.T) changetest.Target {
		ora.Exec("DELETE FROM notes")
		migrations++
		r := open(t, ora, fmt.Sprint("test", migrations), changetest.Notes())
		return changetest.Target{Target: r.target, Pair: r.pairs["notes"], Atomic: true, Rows: func() []string {
			return ora.PG.Lines("SELECT id || '|' || coalesce(note, 'NULL') FROM app.notes")
		}}
	})
}

func TestMigrationsKeepToTheirOwnRowsOfATable(t *testing.T) {
	ora := oracletest.New(t, "CREATE TABLE notes (id NUMBER(9) PRIMARY KEY, note VARCHAR2(20))")
	changetest.TestShares(t, func(name string) changetest.Target {
		r := open(t, ora, name, changetest.Notes())
		return changetest.Target{Target: r.target, Pair: r.pairs["notes"], Rows: func() []string { return ora.PG.Lines("SELECT id || '|' || note FROM app.notes") }}
	})
}

// twoWriters returns two migrations that have switched off what one table has.
func twoWriters(t *testing.T) (first, second *rig) {
	ora := oracletest.New(t, `CREATE TABLE part (id NUMBER(9) GENERATED ALWAYS AS IDENTITY PRIMARY KEY, whole NUMBER(9) CONSTRAINT cascading REFERENCES part ON DELETE CASCADE);
		CREATE TRIGGER stamp BEFORE INSERT ON part FOR EACH ROW CALL stamp_it; CREATE TRIGGER unused BEFORE INSERT ON part FOR EACH ROW CALL stamp_it; ALTER TRIGGER unused DISABLE`)
	first, second = open(t, ora, "first"), open(t, ora, "second")
	first.switchOff()
	second.switchOff()
	return first, second
}

func (r *rig) switchOff() {
	owner, err := r.target.Own(r.Context(), change.Claim{Copy: rand.Text(), Source: "source"})
	r.must(err)
	_, err = owner.Sink(r.Context(), []*change.Pair{r.pairs["part"]}, nil)
	r.must(errors.Join(err, owner.Close()))
}

var (
	switchedOff = []string{"BY DEFAULT", "DISABLED NOT VALIDATED", "STAMP DISABLED", "UNUSED DISABLED"}
	switchedOn  = []string{"ALWAYS", "ENABLED VALIDATED", "STAMP ENABLED", "UNUSED DISABLED"}
)

func (r *rig) leave(want []string) {
	r.Helper()
	_, err := r.target.Forget(r.Context())
	r.must(err)
	r.want(`SELECT concat(status, ' ', validated) FROM sys.dba_constraints WHERE constraint_type = 'R' UNION ALL
		SELECT trigger_name || ' ' || status FROM sys.dba_triggers UNION ALL SELECT generation_type FROM sys.dba_tab_identity_cols`, want...)
}

// failToLeave stops where the first stored statement would be forgotten.
func (r *rig) failToLeave() {
	r.Helper()
	table := r.ora.PG.Lines("SELECT oid::regclass::text FROM pg_class WHERE relname ILIKE 'pontoon$suspended'")[0]
	r.ora.PG.Exec("CREATE FUNCTION crash() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'crash'; END $$;" +
		"CREATE TRIGGER crash BEFORE DELETE ON " + table + " EXECUTE FUNCTION crash()")
	if _, err := r.target.Forget(r.Context()); err == nil {
		r.Fatal("it has left")
	}
	r.ora.PG.Exec("DROP FUNCTION crash CASCADE")
}

func TestWhatIsSwitchedOffComesBackWithTheLastMigrationThatWritesItsTable(t *testing.T) {
	first, second := twoWriters(t)
	first.leave(switchedOff)
	second.leave(switchedOn)
}

func TestNothingIsLeftToAMigrationThatIsLeaving(t *testing.T) {
	first, second := twoWriters(t)
	first.failToLeave()
	second.leave(switchedOn)
	first.leave(switchedOn)
}

func TestAMigrationThatFailedToLeaveCanWriteAgain(t *testing.T) {
	first, second := twoWriters(t)
	first.failToLeave()
	first.switchOff()
	second.leave(switchedOff)
	first.leave(switchedOn)
}

func TestValuesArriveExactlyOrStop(t *testing.T) {
	r := start(t, `CREATE TABLE v (id NUMBER(9) PRIMARY KEY, n NUMBER, f FLOAT(10), name VARCHAR2(10) NOT NULL, at TIMESTAMP(9), doc CLOB, pic BLOB);
		CREATE TABLE loose (a CHAR(3), b NUMBER(9)); CREATE TABLE lobs (a NUMBER(9), doc CLOB)`)
	r.ora.PG.Exec("CREATE UNIQUE INDEX ON app.v (id)")
	digits := func(text string) change.Value { return change.Value{Kind: change.Digits, B: []byte(text)} }
	const forty = "12345678901234567890123456789012345678.91"
	file := filepath.Join(t.TempDir(), "large")
	r.must(os.WriteFile(file, make([]byte, 50_000), 0o600))
	r.commit(
		r.insert("v", 1, digits(forty), digits("1.234"), "é", change.CivilValue(2024, 2, 29, 1, 2, 3, 123456789), strings.Repeat("x", 9000), change.Value{Kind: change.Large, B: []byte(file), N: 50_000}),
		r.insert("v", 2, nil, nil, " ", nil, "", change.Value{Kind: change.Bytes, B: []byte{1}}),
	)
	r.want("SELECT concat_ws(',', id, n, f, name, at, length(doc), length(pic)) FROM app.v",
		"1,"+forty+",1.234,é,20240229010203.123456789,9000,50000", "2, ,0,1")

	fine := r.insert("v", 3, nil, nil, "c", nil, nil, nil)
	r.wantFault(change.CodeUnfit, "rounded", fine, r.insert("v", 4, digits("1"+forty[:38]+".9"+"1"), nil, "d", nil, nil, nil))
	r.wantFault(change.CodeUnfit, "rounded", fine, r.insert("v", 4, nil, digits("1.2345"), "d", nil, nil, nil))
	r.wantFault(change.CodeUnfit, "range", fine, r.insert("v", 4, digits("NaN"), nil, "d", nil, nil, nil))
	r.wantFault(change.CodeUnfit, "range", fine, r.insert("v", 4, nil, nil, "d", change.Value{Kind: change.Moment, N: change.PlusInfinity}, nil, nil))
	r.wantFault(change.CodeUnfit, "empty value", fine, r.insert("v", 4, nil, nil, "", nil, nil, nil))
	r.wantFault("ORA-00001", "", fine, r.insert("v", 1, nil, nil, "d", nil, nil, nil))
	r.wantFault(change.CodeNoRow, "", fine, r.change(change.Delete, "v", row(9, nil, nil, nil, nil, nil, nil), nil))

	r.commit(r.insert("loose", "a", nil), r.insert("loose", "a", nil), r.insert("loose", "a", nil), r.insert("lobs", 1, "x"), r.insert("lobs", 1, "y"))
	r.commit(r.change(change.Delete, "loose", row("a", nil), nil), r.change(change.Update, "loose", row("a  ", nil), row("b", 1)))
	r.want("SELECT concat(a::text, b) FROM app.loose", "a", "b1")
	r.wantFault(change.CodeManyRows, "2 rows", r.change(change.Delete, "lobs", row(1, change.Value{}), nil))
}

func TestNothingFiresTwiceAndAllComesBack(t *testing.T) {
	r := start(t, `CREATE TABLE parent (id NUMBER(9) GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
		CREATE TABLE child (id NUMBER(9) PRIMARY KEY, parent NUMBER(9) CONSTRAINT kept REFERENCES parent);
		CREATE TABLE part (id NUMBER(9) PRIMARY KEY, parent NUMBER(9) CONSTRAINT cascading REFERENCES parent ON DELETE CASCADE);
		CREATE TRIGGER stamp BEFORE INSERT ON child FOR EACH ROW CALL stamp_it; CREATE SEQUENCE numbers START WITH 5`)
	r.ora.PG.Exec("ALTER TABLE app.parent ADD UNIQUE (id); ALTER TABLE app.child ADD FOREIGN KEY (parent) REFERENCES app.parent (id)")
	const state = `SELECT concat(constraint_name, ' ', status, ' ', validated) FROM sys.dba_constraints WHERE constraint_type = 'R'
		UNION ALL SELECT 'STAMP ' || status FROM sys.dba_triggers UNION ALL SELECT 'ID ' || generation_type FROM sys.dba_tab_identity_cols`
	r.want(state, "CASCADING DISABLED NOT VALIDATED", "ID BY DEFAULT", "KEPT ENABLED VALIDATED", "STAMP DISABLED")

	r.commit(r.insert("parent", 1), r.insert("child", 1, 1))
	before := r.ora.SCN()
	r.commit(r.insert("parent", 900), r.change(change.Update, "child", row(1, 1), row(1, 900)), r.change(change.Delete, "parent", row(1), nil))
	r.want("SELECT parent FROM app.child", "900")
	db := r.ora.Open()
	records, err := oracletest.Redo(t.Context(), db.DB, before)
	r.must(err)
	for _, transaction := range oracletest.Committed(records) {
		if slices.ContainsFunc(transaction, func(one oracletest.Record) bool { return one.Table != nil && one.Table.Name.Schema == "APP" }) {
			if marker, ours := db.Marker(&change.Change{Op: change.Insert, New: transaction[0].New}); !ours || marker.Event.Text != change.Echo {
				t.Errorf("a transaction begins with %v, want the tag", transaction[0])
			}
		}
	}

	identity := r.pairs["parent"].Target.Columns[0].Sequence
	for _, last := range []int64{900, 10} {
		r.must(r.owner.Schema().SetSequences(t.Context(), []change.Sequence{
			{Name: identity, Last: last, Used: true}, {Name: change.Name{Schema: "APP", Name: "NUMBERS"}, Last: last},
		}))
		r.want("SELECT last_number FROM sys.dba_sequences", "900", "901")
	}
	r.must(r.owner.(change.Custodian).HandOver(t.Context()))
	r.want(state, "CASCADING ENABLED NOT VALIDATED", "ID ALWAYS", "KEPT ENABLED VALIDATED", "STAMP ENABLED")
	r.must(r.owner.Schema().AddForeignKeys(t.Context()))
	r.want(state, "CASCADING ENABLED VALIDATED", "ID ALWAYS", "KEPT ENABLED VALIDATED", "STAMP ENABLED")
}

func TestSequencesMovePastTheKeysThatWereCopied(t *testing.T) {
	r := start(t, `CREATE SEQUENCE numbers; CREATE SEQUENCE ahead START WITH 99; CREATE TABLE a (id NUMBER(9) GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
		n NUMBER(9) DEFAULT numbers.NEXTVAL, m NUMBER(9) DEFAULT ahead.NEXTVAL)`)
	r.commit(r.insert("a", 30, 40, 50))
	passer := r.owner.Schema().(interface {
		PassValues(context.Context, map[*change.Table][]int) error
	})
	r.must(passer.PassValues(t.Context(), map[*change.Table][]int{r.pairs["a"].Target: {0, 1, 2}}))
	r.want("SELECT last_number FROM sys.dba_sequences", "31", "41", "99")
}

func TestAPlainIndexDoesNotDisplaceAUniqueOne(t *testing.T) {
	keys := []change.Expr{{{Column: "N"}}}
	script, _ := new(apply.Target).Script(&change.Catalog{Tables: []*change.Table{{
		Name: change.Name{Schema: "APP", Name: "A"}, Columns: []change.Column{{Name: "N", Type: change.Type{Family: change.Integer, Size: 4}}},
		Indexes: []change.Index{{Name: "PLAIN", Keys: keys}, {Name: "SOLE", Keys: keys, Unique: true}},
	}}})
	if strings.Contains(script.SQL, "PLAIN") || !strings.Contains(script.SQL, `CREATE UNIQUE INDEX "APP"."SOLE"`) {
		t.Errorf("got %s", script.SQL)
	}
}

func TestAForeignKeyIsCreatedOnlyWithAConstraintToReferTo(t *testing.T) {
	number := change.Type{Family: change.Integer, Size: 4}
	columns := []change.Column{{Name: "A", Type: number}, {Name: "B", Type: number}, {Name: "C", Type: number}}
	parent, child := &change.Table{Name: change.Name{Schema: "APP", Name: "P"}, Columns: columns}, &change.Table{Name: change.Name{Schema: "APP", Name: "K"}, Columns: columns}
	parent.Indexes = []change.Index{
		{Name: "P_SOLE", Keys: []change.Expr{{{Column: "A"}}}, Unique: true}, {Name: "P_AGAIN", Keys: []change.Expr{{{Column: "A"}}}},
		{Name: "P_PLAIN", Keys: []change.Expr{{{Column: "B"}}}}, {Name: "P_FREE", Keys: []change.Expr{{{Column: "C"}}}, Unique: true},
	}
	parent.Constraints = []change.Constraint{{Name: "P_LOOSE", Kind: change.Unique, Columns: []string{"A", "B"}}}
	for _, to := range [][]string{{"A"}, {"B"}, {"B", "A"}} {
		child.Constraints = append(child.Constraints,
			change.Constraint{Name: "K_" + strings.Join(to, ""), Kind: change.ForeignKey, Columns: to, References: parent.Name, ReferencedColumns: to})
	}
	script, findings := new(apply.Target).Script(&change.Catalog{Tables: []*change.Table{child, parent}})
	_, got, _ := strings.Cut(script.SQL, ");\n\n")
	if want := `ALTER TABLE "APP"."P" ADD CONSTRAINT "P_SOLE" UNIQUE ("A");
CREATE UNIQUE INDEX "APP"."P_FREE" ON "APP"."P" ("C");
CREATE INDEX "APP"."P_PLAIN" ON "APP"."P" ("B");

ALTER TABLE "APP"."K" ADD CONSTRAINT "K_A" FOREIGN KEY ("A") REFERENCES "APP"."P" ("A") DEFERRABLE INITIALLY DEFERRED;
`; got != want {
		t.Errorf("got %s", got)
	}
	var warned []string
	for _, finding := range findings {
		warned = append(warned, finding.Text)
	}
	if want := []string{"the constraint P_LOOSE is not created", "the constraint K_B is not created", "the constraint K_BA is not created"}; !slices.Equal(warned, want) {
		t.Errorf("got %q", warned)
	}
}

// It comes last, to see what the other tests have sent.
func TestEveryStatementIsGrammatical(t *testing.T) {
	oracletest.Grammar(t, slices.DeleteFunc(oracletest.Received(), func(sql string) bool {
		unknown := strings.Contains(sql, " RESTART ") || strings.Contains(sql, " AS IDENTITY") // to the grammar
		return unknown || strings.HasPrefix(sql, "SELECT") && strings.Contains(sql, "'APP'")   // the catalog has its own test
	})...)
}
