package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// Ends are the identities of a migration's source and target.
type Ends struct{ Source, Target string }

// Bind stores the migration's ends. They are also noted beside the file, since
// a file that points at another target finds no service tables there.
func (l *Ledger) Bind(ctx context.Context, ends Ends) error {
	if err := l.exec(ctx, `UPDATE pontoon_migration SET source = $1, target = $2`, postgres.Once, ends.Source, ends.Target); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.endsFile), 0o700); err != nil {
		return err
	}
	note, err := json.Marshal(ends)
	if err != nil {
		return err
	}
	return os.WriteFile(l.endsFile, note, 0o600)
}

// CheckEnds refuses a source or target other than those that the migration began with.
func (m Migration) CheckEnds(now Ends) error {
	const remedy = "point the file back, or give it another name to start a new migration"
	switch {
	case m.Ends == Ends{}:
		return nil
	case now.Source != m.Ends.Source:
		return change.Refuse(remedy, "the file points at another source (%s) than this migration began with (%s)", now.Source, m.Ends.Source)
	case now.Target != m.Ends.Target:
		return change.Refuse(remedy, "the file points at another target (%s) than this migration began with (%s)", now.Target, m.Ends.Target)
	}
	return nil
}

// CheckNotRedirected refuses a new target for a source that still holds changes for an earlier one.
func (l *Ledger) CheckNotRedirected(now Ends) error {
	note, err := os.ReadFile(l.endsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var noted Ends
	_ = json.Unmarshal(note, &noted) // a crash may have left it empty
	if noted.Source == now.Source && noted.Target != now.Target {
		return change.Refuse("give the file another name, or point it back; `pontoon finish` there gives up the earlier target",
			"the file points at another target (%s) than this migration began with (%s)", now.Target, noted.Target)
	}
	return err
}
