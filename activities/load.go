package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/internal/load"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/workflows"
)

// Load copies the tables that are not loaded yet, and adds their indexes and foreign keys.
// If the run is lasting, tables that were added after the first load are left to come in beside the stream.
func (a *Activities) Load(ctx context.Context, run workflows.Run, lasting bool) error {
	if known, err := a.recall(run); err == nil { // otherwise the attempt says why
		known.loaders.Add(1)
		defer known.loaders.Add(-1)
	}
	return a.writing(ctx, run, workflows.PhaseLoad, func(ctx context.Context, s *session, p *plan.Plan) error {
		if s.source.Database != nil && (!s.settings.Load.Skip || s.settings.Creates()) {
			if err := s.acrossDDL(ctx, p, func(p *plan.Plan) error { return s.load(ctx, p, lasting) }); err != nil {
				return err
			}
		}
		if err := s.openSubscriber(ctx); err != nil {
			return err
		}
		tables, err := s.owner.Loader().Tables(ctx)
		return s.handOver(errors.Join(err, s.ledger.NoteLoad(ctx, s.run.ID, tables), s.ledger.MarkLoaded(ctx)))
	})
}

// load may leave new tables to come in beside the stream.
func (s *session) load(ctx context.Context, p *plan.Plan, beside bool) error {
	if err := s.deferNewTables(ctx, p, beside); err != nil {
		return err
	}
	if done, err := s.loadedWhole(ctx, p); done || err != nil {
		return err
	}
	terms, err := s.terms(ctx, p)
	if err != nil {
		return err
	}
	schema, parallel := s.owner.Schema(), s.settings.Load.Parallel
	copier := load.New(load.Job{
		Plan: p, Database: s.toCopy(p), Capture: s.source.Capture, Owner: s.owner, Operator: s.operator(),
		Parallel: parallel, Ceilings: s.settings.Load.Ceilings, SpoolDir: s.settings.SpoolDir(), Terms: terms,
	})
	began := time.Now()
	step := func(name string, pausable pausable, run func(context.Context) error) error {
		return s.steer(ctx, job{run: run, pausable: pausable, progress: func() ledger.Progress {
			// Many steps find nothing left to do.
			if time.Since(began) < ledger.PollInterval {
				return atRest(ledger.Starting, s.owner.Slots())
			}
			return loadProgress(name, copier.Progress(), s.owner.Slots())
		}})
	}
	if !s.settings.Load.Skip {
		if err := s.outdateVerified(ctx, p); err != nil {
			return err
		}
		if err := step(ledger.Copying, copier, copier.Run); err != nil {
			return err
		}
	}
	if err := step("building indexes", nil, func(ctx context.Context) error { return schema.BuildIndexes(ctx, parallel) }); err != nil {
		return err
	}
	// The stream finds rows, and shares out tables, by the keys that the target has only now.
	p, err = s.makePlan(ctx)
	if err == nil && unsettled(p) {
		return &change.Altered{}
	}
	if err == nil {
		err = checkUsable(p)
	}
	if err != nil {
		return err
	}
	// Tables that were copied at different points agree only once the stream has passed them all.
	loads, err := s.owner.Loader().Tables(ctx)
	if err == nil && load.Uneven(loads, s.owner.Slots()) && !s.settings.Load.Skip {
		job := s.streamJob(p)
		job.DryRun = false // this is part of the load
		err = s.stream(ctx, job, true)
	}
	if err != nil {
		return err
	}
	return step("adding foreign keys", nil, schema.AddForeignKeys)
}

// A deferrer is a Schema that can tell whether it has anything left to add.
type deferrer interface {
	Deferred(ctx context.Context) (bool, error)
}

// loadedWhole spares a run that resumes the steps of a load, and a second look at the catalogs.
func (s *session) loadedWhole(ctx context.Context, p *plan.Plan) (bool, error) {
	schema, ok := s.owner.Schema().(deferrer)
	if !ok {
		return false, nil
	}
	if deferred, err := schema.Deferred(ctx); deferred || err != nil {
		return false, err
	}
	loads, err := s.owner.Loader().Tables(ctx)
	return err == nil && !load.Uneven(loads, s.owner.Slots()) && !slices.ContainsFunc(p.Pairs, func(pair *change.Pair) bool { return load.Lacking(loads, pair) }), err
}

// outdateVerified keeps earlier verifications from speaking for the tables that a load is about to copy.
func (s *session) outdateVerified(ctx context.Context, p *plan.Plan) error {
	loads, err := s.owner.Loader().Tables(ctx)
	if err != nil {
		return err
	}
	return s.ledger.OutdateVerified(ctx, sourceNames(slices.DeleteFunc(slices.Clone(p.Pairs), func(pair *change.Pair) bool { return !load.Lacking(loads, pair) })))
}

// deferNewTables leaves the tables that were added to a loaded migration for the stream to bring in.
func (s *session) deferNewTables(ctx context.Context, p *plan.Plan, beside bool) error {
	migration, err := s.ledger.Migration(ctx)
	if err != nil {
		return err
	}
	loads, err := s.owner.Loader().Tables(ctx)
	if err == nil {
		_, err = s.settleParked(ctx, p, beside && migration.Loaded && len(loads) > 0 && !s.settings.DryRun)
	}
	return err
}

func loadProgress(step string, tables []load.TableProgress, slots change.Slots) ledger.Progress {
	const shown = 16
	total := &ledger.Load{Step: step, Tables: len(tables)}
	for _, table := range tables {
		estimate := max(table.Estimate, table.Rows)
		switch {
		case table.Done:
			total.TablesDone++
			estimate = table.Rows
		case table.Rows > 0 && len(total.Copying) < shown:
			total.Copying = append(total.Copying, ledger.TableLoad{Table: table.Table.String(), Rows: table.Rows, Estimate: estimate})
		}
		total.Rows += table.Rows
		total.Estimate += estimate
	}
	progress := atRest(ledger.Active, slots)
	progress.Load = total
	return progress
}
