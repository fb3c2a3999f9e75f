package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/temporal"

	"github.com/pontoon-db/pontoon/activities"
	"github.com/pontoon-db/pontoon/internal/cutover"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/starter"
	"github.com/pontoon-db/pontoon/workflows"
)

func (a *app) cutoverCommand() *cobra.Command {
	asked := &workflows.Command{Verb: workflows.Cutover}
	var noFallback bool
	command := a.switchCommand(asked, "cutover --fallback|--no-fallback", "Let the target take the source's place")
	command.Long = command.Short + ": prove its constraints, wait for the\nsource's writers, apply their last changes, and set the sequences.\n" +
		"Run it again to go on after an interruption, or to look for later writes to the source."
	command.Flags().BoolVar(&asked.Fallback, "fallback", false, "carry the target's changes back to the source from then on")
	command.Flags().BoolVar(&noFallback, "no-fallback", false, "keep no way back to the source")
	command.PreRunE = func(*cobra.Command, []string) error {
		if asked.Fallback == noFallback {
			return errors.New("say with either --fallback or --no-fallback whether changes to the target are to flow back")
		}
		return asked.Check()
	}
	return command
}

func (a *app) fallbackCommand() *cobra.Command {
	return a.switchCommand(&workflows.Command{Verb: workflows.Fallback}, "fallback", "Give the source its place again, after cutover --fallback")
}

func (a *app) switchCommand(asked *workflows.Command, use, short string) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short,
		PreRunE: func(*cobra.Command, []string) error { return asked.Check() },
		RunE:    a.onMigration(func(m *migration, ctx context.Context) error { return m.switchOver(ctx, *asked) }),
	}
	command.Flags().BoolVar(&asked.DryRun, "dry-run", false, "rehearse it, and estimate the outage")
	command.Flags().BoolVar(&asked.Fence, "fence", false, "make writes fail in the database that is being left")
	command.Flags().StringVar(&asked.Deadline, "deadline", "", "undo it unless it is done within `D`, such as 30s (default: an outage of 1m)")
	return command
}

func (m *migration) switchOver(ctx context.Context, asked workflows.Command) error {
	stored, err := m.ledger.Migration(ctx)
	if err != nil {
		return err
	}
	status, err := m.ledger.Status(ctx)
	back := asked.Verb == workflows.Fallback
	switch name := m.settings.Name; {
	case err != nil:
		return err
	case stored.FellBack && back:
		return m.reportSwitch(ctx)
	case stored.FellBack:
		return stored.CheckNotCutOver()
	case back && !stored.FlowsBack:
		return fmt.Errorf("%s has no way back, which only `pontoon cutover --fallback` makes", name)
	case status.Phase == "new":
		return exitWith(exitFound, "%s has not run yet: start it with `pontoon run`", name)
	case !back && stored.CutOverAt != nil:
		return m.recheck(ctx, asked, stored, status)
	}
	if status.Live && status.Cutover != nil && status.Cutover.Result == "" {
		err = m.joinSwitch(ctx, status.Cutover)
	} else if err = m.checkReady(ctx, back, status); err == nil {
		err = m.beginSwitch(ctx, asked, status.Cutover)
	}
	if err != nil {
		return err
	}
	return m.reportSwitch(ctx)
}

// checkReady spares the run a command that it would refuse.
func (m *migration) checkReady(ctx context.Context, back bool, status *ledger.Status) error {
	if back {
		if status.Incident != nil {
			return exitWith(exitFound, "not fallen back: %s", awaits(brief(status.Incident)))
		}
		return nil
	}
	var run string
	if status.Live {
		run = status.Run
	}
	ready, err := cutover.Judge(ctx, m.ledger, run)
	if err != nil || len(ready.Obstacles) == 0 {
		return err
	}
	return cmp.Or(report(m.app, ready, func() { m.say("%s", ready.Verified) }),
		exitWith(exitFound, "not cut over:\n  %s", visible(strings.Join(ready.Obstacles, "\n  "))))
}

// beginSwitch asks the run that is up, or else starts one for the purpose.
func (m *migration) beginSwitch(ctx context.Context, asked workflows.Command, earlier *ledger.Switch) error {
	asked.By = whoami()
	receipt, err := m.send(ctx, asked)
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok && refusal.Type() == workflows.RefusedError {
		if earlier != nil && earlier.Result == "" { // its run only looked dead
			return m.joinSwitch(ctx, earlier)
		}
		return exitWith(exitFound, "refused: %s", refusal.Message())
	}
	if err == nil {
		return m.followSwitch(ctx, receipt.Command)
	}
	if !errors.Is(err, starter.ErrNotRunning) {
		return err
	}
	result, err := m.carryOut(ctx, workflows.Input{Until: workflows.CaughtUp, Commands: []workflows.Command{asked}})
	if err != nil {
		return err
	}
	latest, err := m.ledger.LatestSwitch(ctx)
	if err == nil && (latest == nil || earlier != nil && latest.Command == earlier.Command) {
		return exitWith(exitFound, "refused: %s", result.Refused)
	}
	return err
}

func (m *migration) joinSwitch(ctx context.Context, attempt *ledger.Switch) error {
	fmt.Fprintln(m.err, "Following the attempt that is under way.")
	return m.followSwitch(ctx, attempt.Command)
}

// followSwitch shows what an attempt waits for. It returns once that has a result, and any way back is running.
func (m *migration) followSwitch(ctx context.Context, command int64) error {
	var shown string
	var committed time.Time
	ended := m.vigil()
	return ledger.PollEvery(ctx, ledger.OutageInterval, func() (bool, error) {
		status, err := m.ledger.Status(ctx)
		if err != nil {
			return false, err
		}
		attempt, up := status.Cutover, status.Live || status.State == ledger.Restarting
		switch {
		case attempt == nil || attempt.Command < command || attempt.Result == "":
			if now := describeStep(attempt); now != shown && attempt.Command == command {
				shown = now
				fmt.Fprintln(m.err, visible(now)+"…")
			}
			if ended(status) {
				return false, errors.New("the run has ended halfway: give the same command again")
			}
			return false, nil
		case attempt.Result != ledger.Switched || attempt.Custody:
			return true, nil
		case !attempt.Fallback || !up:
			return !status.Live, nil
		case committed.IsZero():
			committed = time.Now()
		case time.Since(committed) > patience:
			return false, errors.New("cut over, and the target's changes are being kept, but they do not flow back yet: see `pontoon status`")
		}
		return status.Live && status.Phase == string(workflows.PhaseFallback) && status.State != ledger.Starting && status.State != ledger.Restarting, nil
	})
}

// describeStep leaves out the writers' ages, so that it stays the same while they do.
func describeStep(attempt *ledger.Switch) string {
	if attempt == nil {
		return ""
	}
	text := cmp.Or(attempt.Step, "catching up")
	for _, writer := range attempt.Writers[:min(len(attempt.Writers), 10)] {
		text += ", " + writer.ID + " of " + writer.Owner
	}
	return text
}

// recheck is a cutover after the cutover, which looks for later writes to the source.
func (m *migration) recheck(ctx context.Context, asked workflows.Command, stored ledger.Migration, status *ledger.Status) error {
	if asked.Fallback && !stored.FlowsBack {
		return fmt.Errorf("%s is cut over, and has no way back: the target's changes were not captured", m.settings.Name)
	}
	if status.Phase != "finished" {
		if err := activities.CheckSource(ctx, m.settings, m.Connect, status.Live && stored.FlowsBack); err != nil {
			return err
		}
	}
	return m.reportSwitch(ctx)
}

func (m *migration) reportSwitch(ctx context.Context) error {
	status, err := m.ledger.Status(ctx)
	if err != nil {
		return err
	}
	attempt := status.Cutover
	if err := report(m.app, status, func() { m.printSwitch(status) }); err != nil {
		return err
	}
	switch {
	case attempt.Result == "":
		return errors.New("the run has ended halfway: give the same command again")
	case attempt.Result != ledger.Switched && attempt.Result != ledger.Rehearsed:
		return exitWith(exitFound, "%s\nThe application stays where it is. Once the cause is gone, give the command again.", visible(describeSwitch(attempt)))
	case status.Alarm != nil && !attempt.Back:
		return exitWith(exitFound, "ALARM: %s", visible(describeAlarm(status.Alarm)))
	case attempt.Result == ledger.Switched && attempt.Fallback && !status.Live && status.Error != "":
		return errors.New("cut over, but the way back has failed: see `pontoon status`")
	}
	return nil
}

func (m *migration) printSwitch(status *ledger.Status) {
	attempt, name := status.Cutover, m.settings.Name
	if attempt.Verified != "" {
		m.say("%s", attempt.Verified)
	}
	for _, note := range attempt.Notes {
		m.say("Note: %s.", note)
	}
	switch {
	case attempt.Result == ledger.Rehearsed:
		if len(attempt.Writers) > 0 {
			m.say("It would wait for: %s.", visible(cutover.Describe(attempt.Writers)))
		}
		m.say("The dry run found no obstacle, and changed nothing. Estimated outage: %.1f s, with %s to set.", attempt.OutageSeconds, count(attempt.Sequences, "sequence"))
		return
	case attempt.Result != ledger.Switched:
		return
	case attempt.Back:
		m.say("%s has fallen back: point the application at the source.", name)
	default:
		m.say("%s is cut over: point the application at the target.", name)
	}
	m.say("The outage took %.1f s, and set %s.", attempt.OutageSeconds, count(attempt.Sequences, "sequence"))
	switch {
	case status.Phase == "finished":
	case attempt.Fallback && status.Live:
		m.say("Its changes flow back to the source, until `pontoon fallback` or `pontoon stop`.")
	case attempt.Fallback:
		m.say("Its changes are being kept, and `pontoon run` carries them back to the source.")
	default:
		m.say("`pontoon finish` cleans up.")
	}
}

func describeSwitch(attempt *ledger.Switch) string {
	what := "the cutover"
	if attempt.Back {
		what = "the fall-back"
	}
	switch {
	case attempt.Result == "":
		return what + " has not ended: " + describeStep(attempt)
	case attempt.Reason != "":
		return fmt.Sprintf("%s was %s: %s", what, attempt.Result, attempt.Reason)
	}
	return fmt.Sprintf("%s was %s, with an outage of %.1f s", what, attempt.Result, attempt.OutageSeconds)
}

func describeAlarm(alarm *ledger.Alarm) string {
	return fmt.Sprintf("the source was written to after the cutover, first at %s; the target lacks %s to %s",
		alarm.FirstAt.UTC().Format(time.RFC3339), count(int(alarm.Changes), "change"), strings.Join(alarm.Tables, ", "))
}
