package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/starter"
	"github.com/pontoon-db/pontoon/workflows"
)

func (a *app) reloadCommand() *cobra.Command {
	reload := workflows.Command{Verb: workflows.Reload}
	return &cobra.Command{
		Use:   "reload TABLE",
		Short: "Empty one target table and copy it again, while the others flow",
		Long:  "Empty one target table and copy it again, while the others flow. TABLE is its name\nin the source. If no run is up, the next one does it.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				reload.Table = args[0]
			}
			return reload.Check()
		},
		RunE: a.onMigration(func(m *migration, ctx context.Context) error { return m.reloadTable(ctx, reload) }),
	}
}

func (m *migration) reloadTable(ctx context.Context, command workflows.Command) error {
	table, refusal, err := m.ledger.FindTable(ctx, command.Table)
	if err != nil {
		return err
	}
	if refusal != "" {
		return exitWith(exitWrong, "%s", refusal)
	}
	command.Table = table
	status, err := m.command(ctx, command)
	if errors.Is(err, starter.ErrNotRunning) {
		if err := m.leaveForNextRun(ctx, ledger.Command{Text: command.String(), By: whoami(), Reload: table}); err != nil {
			return err
		}
		return report(m.app, map[string]string{"table": table, "reload": "recorded"}, func() { m.say("Recorded. No run is up: `pontoon run` reloads %s.", visible(table)) })
	}
	if err != nil {
		return err
	}
	ended := m.vigil()
	err = ledger.Poll(ctx, func() (bool, error) {
		if status, err = m.ledger.Status(ctx); err != nil {
			return false, err
		}
		i := slices.IndexFunc(status.Parked, func(parked ledger.ParkedTable) bool { return parked.Table == table })
		switch {
		case i < 0:
			return true, nil
		case !status.Parked[i].Reload:
			return false, fmt.Errorf("%s stays parked: %s", table, status.Parked[i].Error)
		case ended(status) && status.State != ledger.Restarting:
			return false, fmt.Errorf("the run has ended, and the next one reloads %s", table)
		case status.State == ledger.Paused:
			return false, fmt.Errorf("the run is paused, and reloads %s after `pontoon continue`", table)
		case status.Incident != nil:
			return false, exitWith(exitIncident, "the reload goes on once this is settled: %s", awaits(brief(status.Incident)))
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	return report(m.app, map[string]string{"table": table, "reload": "done"}, func() { m.say("Reloaded %s.", visible(table)) })
}

func showParked(status *ledger.Status, line func(label, text string)) {
	for _, table := range status.Parked {
		state := "is being reloaded, and is not complete"
		switch {
		case !table.Reload:
			state = "gets no changes until `pontoon reload`"
		case status.Incident != nil:
			state = fmt.Sprintf("is not complete, and its reload cannot end until incident %d is decided", status.Incident.ID)
		}
		line("parked", strings.TrimSuffix(table.Table+" "+state+": "+table.Error, ": "))
	}
}
