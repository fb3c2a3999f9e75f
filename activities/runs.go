package activities

import (
	"context"
	"os"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/workflows"
)

// Admit opens a run's audit record, unless the file points elsewhere, another
// copy runs, or the migration was cut over. It writes nothing before it knows.
func (a *Activities) Admit(ctx context.Context, arrival workflows.Arrival) (admission workflows.Admission, err error) {
	err = a.attempt(ctx, arrival.Run, func(ctx context.Context, s *session) error {
		migration, err := s.open(ctx)
		if err != nil {
			return err
		}
		if err := migration.CheckNotCutOver(); err != nil && !migration.FlowsBack {
			return err
		}
		if err := s.ledger.CheckAlone(ctx, s.run.Copy); err != nil {
			return err
		}
		if migration.Loaded && !migration.FlowsBack {
			s.runAhead(ctx)
		}
		if err := s.takeOver(ctx); err != nil {
			return err
		}
		if err := os.RemoveAll(s.settings.SpoolDir()); err != nil {
			return err
		}
		if err := s.ledger.Install(ctx); err != nil {
			return err
		}
		parameters, err := s.adoptParameters(ctx)
		if err != nil {
			return err
		}
		admission.Loaded, admission.EndsAtIncident = migration.Loaded, s.settings.OnError == "end"
		admission.Refreshes, admission.Scheduled = s.settings.Refreshes(), s.settings.Refresh.Schedule != ""
		admission.Helped = a.Clustered && !migration.Loaded && !s.settings.Load.Skip
		latest, err := s.ledger.LatestSwitch(ctx)
		if err != nil {
			return err
		}
		admission.FlowsBack, admission.Unsettled = migration.FlowsBack, !latest.Settled()
		s.resuming.Store(migration.Loaded && !migration.FlowsBack && !admission.Unsettled && !admission.Refreshes && !a.Clustered && s.owner == nil)
		return s.handOver(s.beginRun(ctx, ledger.Start{
			Run: s.run.ID, Copy: s.run.Copy, By: arrival.By, File: s.settings.Path, Paused: arrival.Paused, Parameters: parameters,
		}))
	})
	return admission, err
}

// beginRun also notes the settings, for the sign-off report.
func (s *session) beginRun(ctx context.Context, start ledger.Start) error {
	settings, err := yaml.MarshalWithOptions(s.settings.Redacted(), yaml.OmitZero(), yaml.IndentSequence(true))
	if err == nil {
		err = s.ledger.BeginRun(ctx, start)
	}
	if err != nil {
		return err
	}
	return s.ledger.NoteSettings(ctx, start.Run, string(settings))
}

// End closes a run's audit record.
func (a *Activities) End(ctx context.Context, end workflows.End) error {
	return a.attempt(ctx, end.Run, func(ctx context.Context, s *session) error {
		s.handover.Swap(nil).close()
		state := ledger.Stopped
		switch {
		case end.Ending == workflows.Aborted:
			state = ledger.Aborted
		case end.Ending == workflows.Failed || end.Ending == workflows.AtIncident:
			state = ledger.Failed
		case end.Ending.Continues():
			state = ledger.Restarting
		}
		s.log.Info("run " + string(end.Ending))
		return s.ledger.EndRun(ctx, s.run.ID, ledger.End{Outcome: string(end.Ending), State: state, Error: end.Error})
	})
}

// adoptParameters returns those with which a run starts, and warns of what an operator may have forgotten.
func (s *session) adoptParameters(ctx context.Context) (config.Parameters, error) {
	file := s.settings.Parameters
	if err := s.ledger.SeedParameters(ctx, file); err != nil {
		return file, err
	}
	inForce, unknown, err := s.ledger.Parameters(ctx, file)
	if overrides := ledger.Differences(file, inForce); overrides != "" {
		s.log.Warn("stored parameters override the file: " + overrides)
	}
	if s.settings.DryRun {
		s.log.Warn("this is a dry run: no streamed change is written")
	}
	if len(unknown) > 0 {
		s.log.Warn("ignoring unknown stored parameters: " + strings.Join(unknown, ", "))
	}
	return inForce, err
}
