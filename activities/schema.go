package activities

import (
	"context"
	"errors"

	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/internal/reshape"
	"github.com/pontoon-db/pontoon/internal/stream"
	"github.com/pontoon-db/pontoon/workflows"
)

// CreateSchema creates what the target lacks, and begins the capture.
func (a *Activities) CreateSchema(ctx context.Context, run workflows.Run) error {
	return a.attempt(ctx, run, func(ctx context.Context, s *session) error {
		p, err := s.own(ctx, workflows.PhaseSchema)
		if err != nil {
			return err
		}
		if err := s.ledger.Bind(ctx, s.ends); err != nil {
			return err
		}
		return s.handOver(s.steerAtRest(ctx, ledger.Starting, func(ctx context.Context) error { return s.carryDDL(ctx, p, reshape.Pending(p)) }))
	})
}

func (s *session) createSchema(ctx context.Context, p *plan.Plan) (err error) {
	if !lacksNothing(p) {
		s.log.Info("creating what the target lacks", "tables", len(p.Missing.Tables))
		s.plan.Store(nil) // a second attempt must see what the first has made
		if err := s.owner.Schema().Create(ctx, p.Missing); err != nil {
			return err
		}
		if p, err = s.makePlan(ctx); err != nil {
			return err
		}
	}
	if err := checkUsable(p); err != nil {
		return err
	}
	if err := s.ward(ctx, p); err != nil {
		return err
	}
	if err := stream.Begin(ctx, s.streamJob(p)); err != nil {
		return err
	}
	if err := s.reshaper(s.settings).Remember(ctx, p); err != nil {
		return err
	}
	if err := errors.Join(s.keepRecipes(ctx, p), s.publish(ctx, p)); err != nil {
		return err
	}
	return s.holdLogs(ctx)
}

func lacksNothing(p *plan.Plan) bool {
	return len(p.Missing.Tables)+len(p.Missing.Sequences)+len(p.Missing.Prerequisites) == 0
}
