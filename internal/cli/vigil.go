package cli

import (
	"time"

	"github.com/pontoon-db/pontoon/internal/embedded/lock"
	"github.com/pontoon-db/pontoon/internal/ledger"
)

// reconnectPatience outlasts the longest pause between a run's attempts to connect.
const reconnectPatience = 8 * time.Second

// mayComeBack reports whether a run that looks dead may only have lost its connections, or its worker.
func (m *migration) mayComeBack(status *ledger.Status) bool {
	if !status.Died() {
		return false
	}
	host, _ := lock.Find(serverDir(m.settings)) // then none is known to run
	return m.onCluster() || host != nil && host.Running
}

// vigil returns a test, for one status after another, of whether the run has ended.
func (m *migration) vigil() (ended func(*ledger.Status) bool) {
	seen := time.Now()
	return func(status *ledger.Status) bool {
		if status.Live {
			seen = time.Now()
			return false
		}
		return !m.mayComeBack(status) || time.Since(seen) > reconnectPatience
	}
}
