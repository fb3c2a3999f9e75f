package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
	"github.com/pontoon-db/pontoon/schemas"
)

// Ora2PgSyncX's manual gives no types for its tables, and spells some names in
// two ways. So each session of its files sees them through temporary views, which
// have our names and types, and only this migration's rows.

// spellings holds other names of tables and columns.
var spellings = map[string]string{
	"ora2pg_procpar": "ora2pg_proc_par", "ora2pg_errlor": "ora2pg_errlog", "ora2pg_evalex_tems_u": "ora2pg_evalex_items_u",
	"ignore_updcnt": "ignore_updcnt0", "discrd_upd_src": "discard_upd_src", "oracolumn_id": "ora_column_id",
	"out_idle_commits": "out_idle_commit", "response": "responce", "response_datetime": "responce_datetime",
}

// A column whose type cannot hold our values gets a shadow that can. A trigger keeps the two alike.
const shadowPrefix = "pontoon_"

// lengthy matches the columns whose values may exceed any limit.
var lengthy = regexp.MustCompile(`^(problem|warning|.*error|err|responce|.*message|.*stmt|stack_trace|history|version|config_name|position|lastcommitpos|` +
	`(ora|pg)_type|pg_name|.*_binds|discard_cmpld|sql4set|sql_state|phase|.*_state)$`)

var (
	createTable   = regexp.MustCompile(`(?s)CREATE TABLE (\w+) (\(.*?\n\));`)
	createTrigger = regexp.MustCompile(`CREATE TRIGGER (\w+)( [^;]*? ON )(\w+)([^;]*;)`)
	uniqueKey     = regexp.MustCompile(`(?m)^ +(?:PRIMARY KEY \((.*)\)|(\w+) [^,]*PRIMARY KEY)`)
)

// A relation is a table as the database has it.
type relation struct {
	name    string
	columns []attribute
}

type attribute struct {
	Table, Name, Type, Category  string
	Limited, Required, Defaulted bool
}

// ours returns our name for a table or a column.
func ours(name string) string {
	lower := strings.ToLower(name)
	return cmp.Or(spellings[lower], lower)
}

func (r relation) find(name string) (attribute, bool) {
	i := slices.IndexFunc(r.columns, func(a attribute) bool { return ours(a.Name) == name })
	if i < 0 {
		return attribute{}, false
	}
	return r.columns[i], true
}

// relations returns a schema's ora2pg_* tables by our names for them.
func relations(ctx context.Context, conn *pgx.Conn, schema string) (map[string]relation, error) {
	rows, _ := conn.Query(ctx, `SELECT c.relname::text, a.attname::text, format_type(a.atttypid, a.atttypmod), t.typcategory::text,
			t.typcategory = 'S' AND a.atttypmod >= 0, a.attnotnull AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND a.attnum = ANY (indkey)),
			a.atthasdef OR a.attidentity <> ''
		FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
		WHERE c.relnamespace = CASE WHEN $1 = '' THEN pg_my_temp_schema() ELSE to_regnamespace($1) END
			AND c.relkind IN ('r', 'p') AND c.relname LIKE 'ora2pg\_%' AND a.attnum > 0 AND NOT a.attisdropped ORDER BY c.oid, a.attnum`, postgres.Once, schema)
	attributes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[attribute])
	found := map[string]relation{}
	for _, a := range attributes {
		if r := found[ours(a.Table)]; r.name == "" || r.name == a.Table {
			found[ours(a.Table)] = relation{a.Table, append(r.columns, a)}
		}
	}
	return found, err
}

func sharedTables() [][]string {
	script, _ := schemas.Migrations.ReadFile("migrations/001_service_tables.sql") // it is built in
	return createTable.FindAllStringSubmatch(string(script), -1)
}

// layViews readies a session before each use, until the tables are installed and so keep their shape.
func (l *Ledger) layViews(ctx context.Context, conn *pgx.Conn) (usable bool, err error) {
	notes := conn.PgConn().CustomData()
	if notes["installed"] == true {
		return true, nil
	}
	shared := postgres.Quote(l.shared)
	if l.schema == "" {
		// The first migration keeps its pontoon_* tables beside the shared ones, and each other in a schema of its own.
		err := conn.QueryRow(ctx, "SELECT name FROM "+shared+".pontoon_migration").Scan(&l.resident)
		if err != nil && !notInstalled(err) {
			return false, err
		}
		if l.schema = l.shared; cmp.Or(l.resident, l.name) != l.name {
			l.schema = fmt.Sprintf("%.30s_%s", l.shared, l.name)
		}
	}
	var installed bool
	if err := conn.QueryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", postgres.Quote(l.schema)+".pontoon_version").Scan(&installed); err != nil {
		return false, err
	}
	found, err := relations(ctx, conn, shared)
	if err != nil {
		return false, err
	}
	script := "DISCARD TEMP; SET search_path = pg_temp, " + postgres.Quote(l.schema) + ";"
	for _, table := range sharedTables() {
		if r, ok := found[table[1]]; ok {
			script += l.view(table[1], r)
		} else {
			installed = false
		}
	}
	if _, err := conn.Exec(ctx, script); err != nil {
		return false, fmt.Errorf("lay temporary views over the service tables: %w", err)
	}
	notes["installed"] = installed
	return true, conn.DeallocateAll(ctx)
}

func (l *Ledger) view(name string, r relation) string {
	var list []string
	for _, a := range r.columns {
		if column := ours(a.Name); !strings.HasPrefix(column, shadowPrefix) {
			shadow, _ := r.find(shadowPrefix + column)
			list = append(list, postgres.Quote(cmp.Or(shadow.Name, a.Name))+" AS "+postgres.Quote(column))
		}
	}
	own := ""
	if xout, ok := r.find("xout"); ok {
		own = fmt.Sprintf(" WHERE coalesce(%s, '') IN (%s, '')", postgres.Quote(xout.Name), postgres.Literal(l.name))
	}
	return fmt.Sprintf("CREATE TEMP VIEW %s AS SELECT %s FROM %s%s;", name, strings.Join(list, ", "), l.whole(r), own)
}

func (l *Ledger) whole(r relation) string {
	return pgx.Identifier{cmp.Or(l.shared, l.schema), r.name}.Sanitize()
}

// Resident returns the name of the first migration that used an Ora2PgSyncX file's schema, or "".
func (l *Ledger) Resident() string { return l.resident }

// Keeps reports whether a table of the service database has the name of a service table.
func (l *Ledger) Keeps(table change.Name) bool {
	return table.Schema == l.shared && slices.ContainsFunc(sharedTables(), func(shared []string) bool { return shared[1] == table.Name })
}

// installShared creates the ora2pg_* tables that are missing, and returns their names.
// The first time, it also fits out those that Ora2PgSyncX has made.
func (l *Ledger) installShared(ctx context.Context, tx pgx.Tx, first bool) (found map[string]relation, created []string, err error) {
	home := postgres.Quote(cmp.Or(l.shared, l.schema))
	if found, err = relations(ctx, tx.Conn(), home); err != nil {
		return nil, nil, err
	}
	for _, table := range sharedTables() {
		name, definition := table[1], table[2]
		r, exists := found[name]
		switch {
		case !exists:
			created = append(created, name)
			_, err = tx.Exec(ctx, "CREATE TABLE "+home+"."+name+" "+definition)
		case first && l.shared == "":
			err = errors.New("it exists already: use an Ora2PgSyncX file for that tool's tables, or another service.schema")
		case first:
			err = l.fitOut(ctx, tx, r, definition)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("set up %s.%s: %w", home, name, err)
		}
	}
	return found, created, nil
}

// fitOut adds what a table lacks of a definition. It changes no type and no value.
func (l *Ledger) fitOut(ctx context.Context, tx pgx.Tx, r relation, definition string) error {
	if _, err := tx.Exec(ctx, "CREATE TEMP TABLE ora2pg_model "+definition); err != nil {
		return err
	}
	models, err := relations(ctx, tx.Conn(), "")
	if err != nil {
		return err
	}
	var script, copies strings.Builder
	table := l.whole(r)
	script.WriteString("DROP TABLE pg_temp.ora2pg_model;")
	for _, want := range models["ora2pg_model"].columns {
		have, ok := r.find(want.Name)
		column, shadow := postgres.Quote(cmp.Or(have.Name, want.Name)), shadowPrefix+want.Name
		if !ok {
			fmt.Fprintf(&script, "ALTER TABLE %s ADD %s %s;", table, column, want.Type)
		}
		if want.Name == "id" && !have.Defaulted {
			sequence := l.whole(relation{name: shadowPrefix + r.name + "_id"})
			fmt.Fprintf(&script, "CREATE SEQUENCE %s OWNED BY %s.%s; SELECT setval(%s, max(%[3]s)::bigint) FROM %[2]s HAVING max(%[3]s) > 0;"+
				"ALTER TABLE %[2]s ALTER %[3]s SET DEFAULT nextval(%[4]s);", sequence, table, column, postgres.Literal(sequence))
		} else if have.Required && !have.Defaulted {
			fmt.Fprintf(&script, "ALTER TABLE %s ALTER %s DROP NOT NULL;", table, column)
		}
		if ok && (have.Category != want.Category || have.Limited && lengthy.MatchString(want.Name)) {
			fmt.Fprintf(&script, "ALTER TABLE %s ADD IF NOT EXISTS %s %s;", table, shadow, want.Type)
			copies.WriteString(copyBetween(have, column, shadow))
		}
	}
	if key := uniqueKey.FindStringSubmatch(definition); key != nil {
		fmt.Fprintf(&script, "CREATE UNIQUE INDEX IF NOT EXISTS %s ON %s (%s);", postgres.Quote(shadowPrefix+r.name+"_key"), table, key[1]+key[2])
	}
	if copies.Len() > 0 {
		fmt.Fprintf(&script, `CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %s RETURN NEW; END $$;
			DROP TRIGGER IF EXISTS pontoon_shadow ON %s;
			CREATE TRIGGER pontoon_shadow BEFORE INSERT OR UPDATE ON %[3]s FOR EACH ROW EXECUTE FUNCTION %[1]s();
			UPDATE %[3]s SET %[4]s = %[4]s;`, l.whole(relation{name: shadowPrefix + r.name + "_shadow"}), &copies, table, postgres.Quote(r.columns[1].Name))
	}
	_, err = tx.Exec(ctx, script.String())
	return err
}

// copyBetween returns PL/pgSQL that passes a change of either column on to the other, as far as its type allows.
func copyBetween(have attribute, column, shadow string) string {
	value := "NEW." + shadow + "::text"
	if name := ours(have.Name); name == "position" || name == "lastcommitpos" {
		if value = "upper(substring(" + value + " FROM '/([0-9a-f]+)'))"; have.Type == "bytea" {
			value = "decode(" + value + ", 'hex')"
		}
	}
	return fmt.Sprintf(`
		IF NEW.%[2]s IS DISTINCT FROM OLD.%[2]s THEN
			BEGIN NEW.%[1]s := (%[3]s)::%[4]s; EXCEPTION WHEN data_exception THEN NEW.%[1]s := NULL; END;
		ELSIF NEW.%[1]s::text IS DISTINCT FROM OLD.%[1]s::text OR NEW.%[2]s IS NULL AND NEW.%[1]s IS NOT NULL THEN
			BEGIN NEW.%[2]s := NEW.%[1]s::text; EXCEPTION WHEN data_exception THEN NEW.%[2]s := NULL; END;
		END IF;`, column, shadow, value, have.Type)
}

// localize makes a migration's script fit the tables as they are spelled, and other migrations' triggers on them.
func (l *Ledger) localize(script string, found map[string]relation) string {
	if l.shared != "" && l.shared != l.schema {
		script = createTrigger.ReplaceAllString(script, `CREATE TRIGGER "${1}_`+strings.ReplaceAll(l.name, "$", "$$")+`"$2$3$4`)
	}
	for name, r := range found {
		if r.name != name {
			script = regexp.MustCompile(`\b`+name+`\b`).ReplaceAllLiteralString(script, r.name)
		}
	}
	return script
}

// triggersOn returns the part of a script that puts triggers on some tables.
func triggersOn(script string, tables []string) (part string) {
	for _, trigger := range createTrigger.FindAllStringSubmatch(script, -1) {
		if slices.Contains(tables, trigger[3]) {
			part += trigger[0]
		}
	}
	return part
}
