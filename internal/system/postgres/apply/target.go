package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// Options name a target.
type Options struct {
	URL    string
	Name   string // of the migration
	Schema string // holds its progress
	// ProgressOnly says that the rows go elsewhere: a load only counts them, and a sink is given no pairs.
	ProgressOnly bool
	Mirror       *Mirror // nil for none
}

// A Target is a PostgreSQL database that is migrated to. It implements change.Target.
type Target struct {
	state
	postgres.Ranges
	url  string
	pool *pgxpool.Pool
}

// Open connects to a target.
func Open(ctx context.Context, options Options) (*Target, error) {
	pool, err := postgres.Connect(ctx, options.URL, "pontoon")
	if err != nil {
		return nil, fmt.Errorf("connect to the target: %w", err)
	}
	return &Target{state: newState(options), url: options.URL, pool: pool}, nil
}

// Close implements change.Target.
func (t *Target) Close() error {
	t.pool.Close()
	return nil
}

// Identity implements change.Target.
func (t *Target) Identity(ctx context.Context) (string, error) { return postgres.Identity(ctx, t.pool) }

// Catalog implements change.Target.
func (t *Target) Catalog(ctx context.Context, chosen func(change.Name) bool) (*change.Catalog, error) {
	return postgres.ReadCatalog(ctx, t.pool, chosen)
}

// Query runs an operator's query.
func (t *Target) Query(ctx context.Context, query string) ([][]string, error) {
	return postgres.Query(ctx, t.pool, query)
}

// Naming implements change.Target.
func (*Target) Naming() change.Naming {
	return change.Naming{MaxBytes: 63, ReservedColumns: []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}}
}

// Script implements change.Target.
func (*Target) Script(missing *change.Catalog) (change.Script, []change.Finding) {
	definition := postgres.Define(missing)
	var script strings.Builder
	script.WriteString("-- What pontoon creates in the target, for review.\n")
	section := func(title string, statements []postgres.Statement) {
		fmt.Fprintf(&script, "\n-- %s\n", title)
		for _, s := range statements {
			script.WriteString(s.SQL + ";\n")
		}
	}
	section("Before the load", definition.Tables)
	section("After the load", slices.Concat(definition.Indexes, definition.Keys, definition.ForeignKeys))
	return change.Script{Name: "target.sql", SQL: script.String()}, definition.Findings
}

// Check implements change.Target.
func (t *Target) Check(ctx context.Context, existing []*change.Pair, loading bool) ([]change.Finding, error) {
	var version int
	var user string
	if err := t.pool.QueryRow(ctx, "SELECT current_setting('server_version_num')::int, current_user", postgres.Once).Scan(&version, &user); err != nil {
		return nil, fmt.Errorf("check the target: %w", err)
	}
	if version < 150000 {
		return []change.Finding{{Severity: change.Problem, Text: "the target is older than PostgreSQL 15", Remedy: "upgrade it"}}, nil
	}
	findings, err := t.checkRights(ctx, existing, postgres.Quote(user))
	if err != nil || len(findings) > 0 || !loading {
		return findings, err
	}
	return t.checkEmpty(ctx, existing)
}

func (t *Target) checkRights(ctx context.Context, existing []*change.Pair, user string) ([]change.Finding, error) {
	var findings []change.Finding
	var replica, standby bool
	var denied []int
	err := t.pool.QueryRow(ctx, `SELECT has_parameter_privilege('session_replication_role', 'SET'), pg_is_in_recovery(),
		ARRAY(SELECT n - 1 FROM unnest($1::text[]) WITH ORDINALITY t (name, n)
			WHERE EXISTS (SELECT FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p WHERE NOT has_table_privilege(name, p)))`,
		postgres.Once, targetNames(existing)).Scan(&replica, &standby, &denied)
	if err != nil {
		return nil, fmt.Errorf("check the rights in the target: %w", err)
	}
	if standby {
		findings = append(findings, change.Finding{Severity: change.Problem, Text: "the target is a standby", Remedy: "point target.url at its primary"})
	}
	if !replica {
		findings = append(findings, change.Finding{
			Severity: change.Problem, Text: "the target's user may not keep triggers and cascades from firing twice",
			Remedy: "GRANT SET ON PARAMETER session_replication_role TO " + user,
		})
	}
	for _, i := range denied {
		findings = append(findings, change.Finding{
			Severity: change.Problem, Object: existing[i].Source.Name, Text: "the target's user may not write " + existing[i].Target.Name.String(),
			Remedy: fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE, TRUNCATE ON %s TO %s", postgres.QuoteName(existing[i].Target.Name), user),
		})
	}
	return findings, nil
}

func (t *Target) checkEmpty(ctx context.Context, existing []*change.Pair) ([]change.Finding, error) {
	conn, err := t.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	begun, err := t.begunTargets(ctx, conn.Conn())
	if err != nil {
		return nil, fmt.Errorf("read the state of the load: %w", err)
	}
	var findings []change.Finding
	for _, pair := range existing {
		if begun[pair.Source.Name] == postgres.QuoteName(pair.Target.Name) {
			continue
		}
		full, err := t.holdsRows(ctx, conn.Conn(), pair.Target)
		if err != nil {
			return nil, err
		}
		if full {
			refusal := change.NotEmpty(pair)
			findings = append(findings, change.Finding{Severity: change.Problem, Object: pair.Source.Name, Text: refusal.Cause, Remedy: refusal.Remedy})
		}
	}
	return findings, nil
}

func (s state) begunTargets(ctx context.Context, conn *pgx.Conn) (map[change.Name]string, error) {
	if _, exists, err := s.exists(ctx, conn); err != nil || !exists {
		return nil, err
	}
	var name change.Name
	var target string
	begun := map[change.Name]string{}
	rows, _ := conn.Query(ctx, s.sql("SELECT source_schema, source_table, target FROM {loads} WHERE xout = $1"), postgres.Once, s.name)
	_, err := pgx.ForEachRow(rows, []any{&name.Schema, &name.Name, &target}, func() error {
		begun[name] = target
		return nil
	})
	return begun, err
}

func (s state) holdsRows(ctx context.Context, conn *pgx.Conn, table *change.Table) (bool, error) {
	if s.progressOnly {
		return false, nil
	}
	tag, err := conn.Exec(ctx, "SELECT FROM "+postgres.OwnShare(table)+" LIMIT 1")
	if err != nil {
		return false, fmt.Errorf("look into %s: %w", table.Name, err)
	}
	return tag.RowsAffected() > 0, nil
}

func targetNames(pairs []*change.Pair) []string {
	names := make([]string, len(pairs))
	for i, pair := range pairs {
		names[i] = postgres.QuoteName(pair.Target.Name)
	}
	return names
}
