package activities

import (
	"io"
	"sync/atomic"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/ledger"
	"github.com/pontoon-db/pontoon/internal/plan"
	"github.com/pontoon-db/pontoon/workflows"
)

// memory keeps a run's settings from changing under it, and spares its activities the catalogs.
type memory struct {
	run, copy string
	settings  *config.Settings
	plan      atomic.Pointer[plan.Plan]
	stored    atomic.Pointer[ledger.Stored]
	constants atomic.Pointer[plan.Constants]
	// reversed is the memory of the way back, which alone has a reversal.
	reversed atomic.Pointer[memory]
	reversal *plan.Reversal
	// handedOn says that it also serves the run which continues this one, and for which a cutover waits.
	handedOn atomic.Bool
	mended   change.Tally // what is not in the service tables yet
	// loaders counts the activities of this worker that lead the load or help with it.
	loaders   atomic.Int32
	books     lender
	headStart atomic.Pointer[io.Closer]
	// resuming says that the load is behind, and that this worker does all of the run's steps.
	resuming atomic.Bool
	handover atomic.Pointer[handover]
}

func (a *Activities) recall(run workflows.Run) (*memory, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.latest[run.Name]; known != nil && (known.run == run.ID || known.copy == run.Copy && known.handedOn.Swap(false)) {
		known.run = run.ID
		return known, nil
	}
	settings, err := a.Settings(run.Name)
	if err != nil {
		return nil, err
	}
	fresh := &memory{run: run.ID, copy: run.Copy, settings: settings}
	if a.latest == nil {
		a.latest = map[string]*memory{}
	}
	if run.ID != "" {
		a.latest[run.Name] = fresh
	}
	return fresh, nil
}
