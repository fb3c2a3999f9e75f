package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pontoon-db/pontoon/internal/embedded/lock"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/starter"
	"github.com/pontoon-db/pontoon/workflows"
)

// patience bounds the wait for a worker's answer.
const patience = time.Minute

func (a *app) steeringCommands() []*cobra.Command {
	steering := func(verb workflows.Verb, short string) *cobra.Command {
		return &cobra.Command{
			Use:   strings.ToLower(strings.ReplaceAll(string(verb), "_", "-")),
			Short: short,
			RunE: a.onMigration(func(m *migration, ctx context.Context) error {
				return m.steer(ctx, workflows.Command{Verb: verb})
			}),
		}
	}
	return []*cobra.Command{
		steering(workflows.Pause, "Suspend reading, and stay connected"),
		steering(workflows.Continue, "Go on after a pause"),
		steering(workflows.Stop, "Apply all that the source has committed, then end the run"),
		steering(workflows.Abort, "End the run at once"),
		steering(workflows.Restart, "End the run at once, read the file again, and resume"),
		steering(workflows.StopAndRestart, "Stop, read the file again, and resume"),
	}
}

func (m *migration) steer(ctx context.Context, command workflows.Command) error {
	status, err := m.command(ctx, command)
	if err != nil {
		return err
	}
	return report(m.app, status, func() {
		m.say("%s", headline(status))
		if status.Incident != nil && status.Live {
			m.say("%s", awaits(brief(status.Incident)))
		}
	})
}

// command gives a command to the run that is up, and waits for its effect, or for an incident that stands in its way.
func (m *migration) command(ctx context.Context, command workflows.Command) (status *ledger.Status, err error) {
	command.By = whoami()
	receipt, err := m.send(ctx, command)
	if err != nil {
		return nil, err
	}
	var ended time.Time
	err = ledger.Poll(ctx, func() (bool, error) {
		acknowledged, err := m.ledger.Acknowledged(ctx, receipt.Command)
		if err != nil {
			return false, err
		}
		if status, err = m.ledger.Status(ctx); err != nil {
			return false, err
		}
		switch {
		case status.Live && status.Run == receipt.Run:
			return acknowledged && (receipt.Ending == "" || status.Incident != nil && !receipt.Halts), nil
		case status.Live:
			return status.State != ledger.Starting, nil
		case status.State == ledger.Restarting || m.mayComeBack(status):
			if ended.IsZero() {
				ended = time.Now()
			}
			return time.Since(ended) > patience, nil
		}
		return true, nil
	})
	switch {
	case err != nil:
		return nil, err
	case !status.Live && status.State == ledger.Restarting:
		return nil, errors.New("the run has ended, and the next has not begun: see the log of the run or of the worker; `pontoon run` resumes")
	case !status.Live && status.Error != "":
		return nil, fmt.Errorf("the run %s: see `pontoon status`", status.Outcome)
	}
	return status, nil
}

// send reaches the run's workflow. A run that is just starting is waited for.
func (m *migration) send(ctx context.Context, command workflows.Command) (receipt workflows.Receipt, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("no worker has answered: see `pontoon status`"))
	defer cancel()
	err = m.withRunsServer(ctx, func(ctx context.Context, server *starter.Starter) (err error) {
		receipt, err = server.Command(ctx, m.settings.Name, command)
		return err
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return receipt, err
}

func (m *migration) withRunsServer(ctx context.Context, do func(context.Context, *starter.Starter) error) error {
	if m.onCluster() {
		server, err := m.dialCluster(ctx, silence)
		if err != nil {
			return err
		}
		defer server.Close()
		return do(ctx, server)
	}
	return ledger.Poll(ctx, func() (bool, error) {
		host, err := lock.Find(serverDir(m.settings))
		switch {
		case err != nil:
			return false, err
		case host == nil || !host.Running && host.PID != 0:
			return false, m.notRunningHere(ctx)
		case host.Address == "":
			return false, nil
		}
		err = m.whileHosted(ctx, func(ctx context.Context) error {
			server, err := m.dialEmbedded(ctx, host.Address)
			if err != nil {
				return err
			}
			defer server.Close()
			return do(ctx, server)
		})
		if errors.Is(err, starter.ErrNotRunning) || errors.Is(err, errHostGone) {
			return false, nil
		}
		return true, err
	})
}

func (m *migration) notRunningHere(ctx context.Context) error {
	status, err := m.ledger.Status(ctx)
	if err != nil {
		return err
	}
	if status.Attended {
		return fmt.Errorf("%s runs elsewhere: use the file that started it, or name its cluster with --temporal", m.settings.Name)
	}
	return fmt.Errorf("%s %w: start it with `pontoon run`", m.settings.Name, starter.ErrNotRunning)
}

// leaveForNextRun records a command while no run is up.
func (m *migration) leaveForNextRun(ctx context.Context, command ledger.Command) error {
	receipt, err := m.ledger.Record(ctx, command)
	if err == nil && receipt.Refusal != "" {
		return errors.New(receipt.Refusal)
	}
	return err
}
