package activities

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/connect"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/workflows"
)

// A session is what one attempt of an activity has open.
type session struct {
	*memory
	run       workflows.Run
	log       *slog.Logger
	ledger    *ledger.Ledger
	source    *connect.Source
	target    change.Target
	ends      ledger.Ends
	owner     change.Owner
	connect   connect.Options
	back      bool // its ends are exchanged
	clustered bool
	// returnLedger is set if the ledger is borrowed.
	returnLedger func()
	// planDoubted says that another worker may have changed the target since this one planned.
	planDoubted atomic.Bool
	// position goes into heartbeats, for display.
	position atomic.Pointer[change.Position]
}

// open connects to source and target, and refuses others than those that the migration began with.
func (s *session) open(ctx context.Context) (migration ledger.Migration, err error) {
	if s.source, err = s.connect.Source(ctx, s.settings); err != nil {
		return migration, err
	}
	if s.target == nil {
		if s.target, err = s.connect.Target(ctx, s.settings); err != nil {
			return migration, err
		}
	}
	if s.ends.Source, err = s.source.Identity(ctx); err != nil {
		return migration, err
	}
	if s.ends.Target, err = s.target.Identity(ctx); err != nil {
		return migration, err
	}
	if err = s.source.Dedicate(ctx, s.ends.Target); err != nil {
		return migration, err
	}
	if migration, err = s.ledger.Migration(ctx); err != nil {
		return migration, err
	}
	if err := migration.CheckEnds(s.ends); err != nil || migration.Ends == s.ends {
		return migration, err
	}
	return migration, s.ledger.CheckNotRedirected(s.ends)
}

// own makes this attempt the target's only writer, and returns the run's plan.
func (s *session) own(ctx context.Context, phase workflows.Phase) (*plan.Plan, error) {
	s.takeHandover()
	migration, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.face(ctx, migration); err != nil {
		return nil, err
	}
	if s.owner == nil {
		if err := s.claim(ctx); err != nil {
			return nil, err
		}
	}
	s.follow()
	if err := s.enter(ctx, phase); err != nil {
		return nil, err
	}
	return s.knownPlan(ctx)
}

// ownerFades is how long a killed owner can look alive, where the network keeps its connections open.
const ownerFades = 15 * time.Second

// claim ends the work of the target's earlier writer.
func (s *session) claim(ctx context.Context) error {
	deadline := time.Now().Add(ownerFades)
	return ledger.PollEvery(ctx, 500*time.Millisecond, func() (bool, error) {
		owner, err := s.target.Own(ctx, change.Claim{Copy: s.run.Copy, Source: s.ends.Source})
		if err == nil {
			s.owner = owner
		} else if change.IsBeingWritten(err) && time.Now().Before(deadline) {
			return false, nil
		}
		return true, err
	})
}

// enter shows a run's phase. A workflow that started alone has none.
func (s *session) enter(ctx context.Context, phase workflows.Phase) error {
	if s.run.ID == "" {
		return nil
	}
	if s.back {
		phase = workflows.PhaseFallback
	}
	return s.ledger.SetPhase(ctx, string(phase))
}

func (s *session) close() {
	// What was to be written has been, or the attempt has an error already.
	if s.owner != nil {
		_ = s.owner.Close()
	}
	if s.target != nil {
		_ = s.target.Close()
	}
	if s.source != nil {
		_ = s.source.Close()
	}
	if s.returnLedger != nil {
		s.returnLedger()
	} else if s.ledger != nil {
		s.ledger.Close()
	}
}

// bareSession is for a command that needs no Temporal.
func bareSession(settings *config.Settings, options connect.Options) *session {
	return &session{memory: &memory{settings: settings}, connect: options, log: slog.New(slog.DiscardHandler)}
}
