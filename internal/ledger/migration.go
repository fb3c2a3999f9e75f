package ledger

import (
	"context"
	"os"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// A Migration is what outlasts its runs. It is zero before the first.
type Migration struct {
	Ends      Ends
	Loaded    bool
	CutOverAt *time.Time
	// FlowsBack says that it was cut over with a way back, which is still in use.
	FlowsBack, FellBack bool
}

// Migration reads the migration, and refuses the tables of another.
func (l *Ledger) Migration(ctx context.Context) (Migration, error) {
	var m Migration
	var name string
	var inPasses bool
	err := l.pool.QueryRow(ctx, `SELECT name, in_passes, source, target, loaded_at IS NOT NULL, cut_over_at,
		cut_over_at IS NOT NULL AND way_back IS NOT NULL AND fell_back_at IS NULL, fell_back_at IS NOT NULL FROM pontoon_migration`, postgres.Once).
		Scan(&name, &inPasses, &m.Ends.Source, &m.Ends.Target, &m.Loaded, &m.CutOverAt, &m.FlowsBack, &m.FellBack)
	switch {
	case notInstalled(err):
		return m, nil
	case err == nil && name != l.name:
		return m, change.Refuse("give each migration a service.schema of its own", "the schema %s serves the migration %s", l.schema, name)
	case err == nil:
		err = l.checkMode(m, inPasses)
	}
	return m, err
}

// CheckNotCutOver refuses to write to a target that has taken the source's place.
func (m Migration) CheckNotCutOver() error {
	if m.CutOverAt == nil {
		return nil
	}
	if m.FellBack {
		return change.Refuse("run `pontoon reset` to try again, or `pontoon finish`", "this migration was cut over, and has fallen back")
	}
	return change.Refuse("the target is the application's now; run `pontoon finish` to clean up the source",
		"this migration was cut over at %s", m.CutOverAt.UTC().Format(time.RFC3339))
}

// SetPhase stores how far the migration has come.
func (l *Ledger) SetPhase(ctx context.Context, phase string) error {
	return l.exec(ctx, `UPDATE pontoon_migration SET phase = $1`, postgres.Once, phase)
}

// MarkLoaded records that the load is over, and so are the incidents that it did not meet again.
func (l *Ledger) MarkLoaded(ctx context.Context) error {
	return l.exec(ctx, `
		WITH gone AS (UPDATE pontoon_incidents SET closed_at = now() WHERE closed_at IS NULL AND position = '')
		UPDATE pontoon_migration SET loaded_at = coalesce(loaded_at, now()), load_progress = NULL`)
}

// Recipes returns what SetRecipes stored last.
func (l *Ledger) Recipes(ctx context.Context) (recipes map[string]plan.Recipe, err error) {
	err = l.pool.QueryRow(ctx, `SELECT recipes FROM pontoon_migration`, postgres.Once).Scan(&recipes)
	return recipes, err
}

// SetRecipes stores, by source table, the rules that the target's rows follow.
func (l *Ledger) SetRecipes(ctx context.Context, recipes map[string]plan.Recipe) error {
	return l.exec(ctx, `UPDATE pontoon_migration SET recipes = $1`, recipes)
}

// MarkFinished records that the migration has left the source.
func (l *Ledger) MarkFinished(ctx context.Context, by string) error {
	if err := os.RemoveAll(l.endsFile); err != nil {
		return err
	}
	if err := l.SetPhase(ctx, "finished"); err != nil && !notInstalled(err) {
		return err
	}
	return l.Note(ctx, "FINISH", by)
}
