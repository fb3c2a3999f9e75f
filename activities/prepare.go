package activities

import (
	"context"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/workflows"
)

// Plan pairs the tables, asks both sides what stands in the way, and stores it all in the service tables.
func (a *Activities) Plan(ctx context.Context, run workflows.Run) (report workflows.Report, err error) {
	err = a.attempt(ctx, run, func(ctx context.Context, s *session) error {
		s.takeHandover()
		if _, err := s.open(ctx); err != nil {
			return err
		}
		if run.ID == "" { // a run's admission has done it
			if err := s.ledger.Install(ctx); err != nil {
				return err
			}
		}
		if err := s.enter(ctx, workflows.PhasePrepare); err != nil {
			return err
		}
		report, err = s.prepare(ctx)
		return s.handOver(err)
	})
	return report, err
}

func (s *session) prepare(ctx context.Context) (workflows.Report, error) {
	report, err := s.storePlan(ctx)
	if err != nil || !s.refills() {
		return report, err
	}
	if err := s.storeSplits(ctx); err != nil || s.settings.Syncx.Splits.SQL == "" {
		return report, err
	}
	return s.storePlan(ctx)
}

func (s *session) storePlan(ctx context.Context) (workflows.Report, error) {
	p, findings, err := s.examinedPlan(ctx)
	if err != nil {
		return workflows.Report{}, err
	}
	report, stored := summarize(p, findings), s.stored.Load()
	if s.run.ID != "" {
		s.logOverrides(stored)
		s.log.Info("planned", "tables", report.Tables, "to_create", report.ToCreate, "warnings", report.Warnings)
	}
	if err := s.ledger.StorePlan(ctx, stored, p, findings); err != nil {
		return report, err
	}
	return report, s.storeRouting(ctx, p)
}

// examinedPlan makes the plan, and finds all that stands in its way.
func (s *session) examinedPlan(ctx context.Context) (*plan.Plan, []change.Finding, error) {
	p, err := s.makePlan(ctx)
	if err != nil {
		return nil, nil, err
	}
	findings, err := s.examine(ctx, p)
	plan.Skip(s.settings, findings)
	stored := s.stored.Load()
	stored.Lift(p, findings)
	return p, append(findings, stored.Judge(p, findings)...), err
}

func (s *session) knownPlan(ctx context.Context) (*plan.Plan, error) {
	if p := s.plan.Load(); !s.planDoubted.Swap(false) && p != nil {
		return p, nil
	}
	return s.makePlan(ctx)
}

func (s *session) makePlan(ctx context.Context) (p *plan.Plan, err error) {
	if s.back {
		return s.makePlanBack(ctx)
	}
	settings, err := s.inForce(ctx)
	if err != nil {
		return nil, err
	}
	var source *change.Catalog
	if s.source.Database != nil {
		if source, err = plan.Describe(ctx, settings, s.source.Database); err != nil {
			return nil, err
		}
		if err := s.addConstants(ctx, settings, source); err != nil {
			return nil, err
		}
	}
	target, err := s.target.Catalog(ctx, func(change.Name) bool { return true })
	if err != nil {
		return nil, err
	}
	if p, err = s.reshaper(settings).Plan(ctx, source, target); err != nil {
		return nil, err
	}
	p.Mended = &s.mended
	s.stored.Load().Lift(p, p.Findings)
	s.plan.Store(p)
	return p, nil
}

func (s *session) examine(ctx context.Context, p *plan.Plan) ([]change.Finding, error) {
	ofCapture, err := s.source.Capture.Check(ctx, p.Pairs)
	if err != nil {
		return nil, err
	}
	missing := map[change.Name]bool{}
	for _, table := range p.Missing.Tables {
		missing[table.Name] = true
	}
	existing := slices.DeleteFunc(slices.Clone(p.Pairs), func(pair *change.Pair) bool { return missing[pair.Target.Name] })
	ofFiltering, err := s.checkFiltering(ctx, p.Pairs, missing)
	if err != nil {
		return nil, err
	}
	ofMerge, err := s.examineMerge(ctx, p)
	if err != nil {
		return nil, err
	}
	ofTarget, err := s.checkTarget(ctx, existing)
	_, ofScript := s.target.Script(p.Missing)
	return slices.Concat(p.Findings, ofCapture, ofFiltering, ofMerge, ofTarget, ofScript), err
}

func summarize(p *plan.Plan, findings []change.Finding) workflows.Report {
	const shown = 20
	report := workflows.Report{Tables: len(p.Pairs), ToCreate: len(p.Missing.Tables), Sequences: len(p.Sequences)}
	for _, finding := range findings {
		switch finding.Severity {
		case change.Warning:
			report.Warnings++
		case change.Problem:
			if report.Problems++; report.Problems <= shown {
				report.FirstProblems = append(report.FirstProblems, ledger.Describe(finding).String())
			}
		}
	}
	return report
}

// addConstants gives a catalog the values that the source had when the run first asked.
func (s *session) addConstants(ctx context.Context, settings *config.Settings, source *change.Catalog) error {
	if s.constants.Load() == nil {
		constants, err := plan.ReadConstants(ctx, settings, s.source.Database)
		if err != nil {
			return err
		}
		s.constants.CompareAndSwap(nil, constants)
	}
	s.constants.Load().AddTo(source)
	return nil
}

// A filteringChecker is a Target that can tell what is wrong with the operator's SQL.
type filteringChecker interface {
	CheckFiltering(ctx context.Context, pairs []*change.Pair, missing map[change.Name]bool) ([]change.Finding, error)
}

func (s *session) checkFiltering(ctx context.Context, pairs []*change.Pair, missing map[change.Name]bool) ([]change.Finding, error) {
	if checker, ok := s.target.(filteringChecker); ok {
		return checker.CheckFiltering(ctx, pairs, missing)
	}
	return nil, nil
}

// checkTarget asks of a target only what the mode needs.
func (s *session) checkTarget(ctx context.Context, existing []*change.Pair) ([]change.Finding, error) {
	switch settings := s.settings; {
	case !settings.Refreshes():
		return s.target.Check(ctx, existing, s.source.Database != nil && !settings.Load.Skip)
	case settings.Refresh.Script:
		return nil, nil
	case settings.Source.Capture == config.Comparisons || settings.Refresh.Overwrite:
		return s.target.Check(ctx, existing, false)
	}
	findings, err := s.target.Check(ctx, existing, true)
	for i, finding := range findings {
		if slices.ContainsFunc(existing, func(pair *change.Pair) bool {
			return pair.Source.Name == finding.Object && change.NotEmpty(pair).Cause == finding.Text
		}) {
			findings[i].Remedy = "set refresh.overwrite to replace them; or " + finding.Remedy
		}
	}
	return findings, err
}

// checkUsable guards against a plan that was made anew, from catalogs that have changed since it was checked.
func checkUsable(p *plan.Plan) error {
	const remedy = "see `pontoon check`, and run again"
	if problem, found := change.FirstProblem(p.Findings); found {
		return change.Refuse(remedy, "%s", ledger.Describe(problem))
	}
	if len(p.Missing.Tables) > 0 {
		return change.Refuse(remedy, "the target has no table %s, which was not missing when the run began", p.Missing.Tables[0].Name)
	}
	return nil
}
