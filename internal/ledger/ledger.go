// Package ledger keeps the service tables: the plan, the state of a run, its
// commands and incidents, and the audit record. No other package knows their names.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/pace"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
	"github.com/pontoon-db/pontoon/schemas"
)

// PollInterval is how often those who wait for a change in the ledger look.
const PollInterval = 100 * time.Millisecond

// OutageInterval takes its place while an application may be down.
const OutageInterval = 25 * time.Millisecond

// A Ledger is one migration's service tables.
type Ledger struct {
	pool         *pgxpool.Pool
	name, schema string
	endsFile     string
	mode         Mode
	schedule     string
	noParking    string // why its tables cannot be parked and reloaded, if so
	// For an Ora2PgSyncX file, shared is the schema of the ora2pg_* tables, and resident the first migration that used it.
	shared, resident string
}

// Open prepares connections to the service database. It writes nothing.
func Open(ctx context.Context, settings *config.Settings) (*Ledger, error) {
	pooling, err := postgres.Config(settings.Service.URL, "pontoon ledger")
	if err != nil {
		return nil, err
	}
	pooling.ConnConfig.RuntimeParams["search_path"] = postgres.Quote(settings.Service.Schema) + ", pg_temp"
	// A worker that freezes must not keep its successor from the rows that it has locked.
	pooling.ConnConfig.RuntimeParams["idle_in_transaction_session_timeout"] = "30s"
	l := &Ledger{name: settings.Name, schema: settings.Service.Schema, endsFile: filepath.Join(settings.StateDir(), "ends", settings.Name+".json")}
	l.mode, l.schedule = modes[settings.Source.Capture], settings.Refresh.Schedule
	l.noParking = objectToParking(settings)
	if settings.Syncx != nil {
		l.schema, l.shared, pooling.PrepareConn = "", settings.Service.Schema, l.layViews
	}
	if l.pool, err = postgres.ConnectConfig(ctx, pooling); err != nil {
		return nil, fmt.Errorf("reach the service tables (in service.url, or else target.url): %w", err)
	}
	return l, nil
}

// Close ends the ledger's connections.
func (l *Ledger) Close() { l.pool.Close() }

// Install creates the service tables that are missing, and brings the others up to date.
func (l *Ledger) Install(ctx context.Context) error {
	files, err := fs.Glob(schemas.Migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	err = pgx.BeginFunc(ctx, l.pool, func(tx pgx.Tx) error {
		path := postgres.Quote(l.schema) + ", " + postgres.Quote(cmp.Or(l.shared, l.schema))
		if _, err := tx.Exec(ctx, "SET LOCAL search_path = "+path+", pg_temp"); err != nil {
			return err
		}
		version, err := l.lockVersion(ctx, tx)
		if err != nil {
			return err
		}
		if version > len(files) {
			return change.Refuse("use that version of pontoon", "a newer pontoon wrote the service tables in %s", l.schema)
		}
		found, created, err := l.installShared(ctx, tx, version == 0) // the first file
		if err != nil || version == len(files) && created == nil {
			return err
		}
		for i := 1; i < len(files); i++ {
			text, err := schemas.Migrations.ReadFile(files[i])
			if err != nil {
				return err
			}
			script := string(text)
			if i < version {
				script = triggersOn(script, created)
			}
			if _, err := tx.Exec(ctx, l.localize(script, found)); err != nil {
				return fmt.Errorf("create the service tables in %s: %w", l.schema, err)
			}
		}
		var batch pgx.Batch
		batch.Queue(`INSERT INTO pontoon_version (version) VALUES ($1) ON CONFLICT DO NOTHING`, len(files))
		batch.Queue(`INSERT INTO pontoon_migration (name) VALUES ($1) ON CONFLICT DO NOTHING`, l.name)
		return tx.SendBatch(ctx, &batch).Close()
	})
	if err == nil {
		_, err = l.Migration(ctx) // another may have come first
	}
	return err
}

// lockVersion makes other installers wait, and returns the number of migrations applied.
func (l *Ledger) lockVersion(ctx context.Context, tx pgx.Tx) (version int, err error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('pontoon install ' || $1))`, postgres.Once, l.schema); err != nil {
		return 0, err
	}
	// IF NOT EXISTS would demand the right to create schemas even where a DBA has made this one.
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, postgres.Once, l.schema).Scan(&exists); err != nil {
		return 0, err
	}
	script := `CREATE TABLE IF NOT EXISTS pontoon_version (version integer PRIMARY KEY, applied_at timestamptz DEFAULT now())`
	if !exists {
		script = "CREATE SCHEMA " + postgres.Quote(l.schema) + "; " + script
	}
	if _, err := tx.Exec(ctx, script); err != nil {
		return 0, fmt.Errorf("create the service tables in %s: %w", l.schema, err)
	}
	err = tx.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM pontoon_version`, postgres.Once).Scan(&version)
	return version, err
}

// notInstalled reports whether a query failed for want of the service tables.
func notInstalled(err error) bool {
	const undefinedTable = "42P01"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == undefinedTable
}

func (l *Ledger) exec(ctx context.Context, sql string, args ...any) error {
	_, err := l.pool.Exec(ctx, sql, args...)
	return err
}

func collect[T any](ctx context.Context, l *Ledger, sql string, args ...any) ([]T, error) {
	rows, _ := l.pool.Query(ctx, sql, args...) // its error comes with the rows
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// Poll calls done until it is true or fails, or ctx ends.
func Poll(ctx context.Context, done func() (bool, error)) error {
	return PollEvery(ctx, PollInterval, done)
}

// PollEvery is Poll at another interval.
func PollEvery(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pace.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}
