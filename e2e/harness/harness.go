// Package harness drives the built binary as a user would.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
//	source, target := pgtest.New(t, schema), pgtest.New(t)
//	m := harness.Between(t, source.URL, target.URL, "slots: 2")
//	run := m.Start("run")
//	m.AwaitLoad(run)
//	run.Kill()
//	m.Must("run", "--until", "caught-up")
package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/internal/scratch"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

// patience bounds every wait. It is reached only by a test that fails.
const patience = 4 * time.Minute

var migrations atomic.Int64

// A Migration is a folder with a pontoon.yaml, in which commands run.
type Migration struct {
	Name string // differs in each test, since a server's replication slots share one namespace
	Dir  string
	Main string   // the package to build and run; cmd/pontoon unless changed
	Env  []string // NAME=value, added for every command
	t    testing.TB
}

// New writes a file that has a name and these lines.
func New(t testing.TB, lines ...string) *Migration {
	t.Helper()
	m := &Migration{Name: fmt.Sprint("test", migrations.Add(1)), Dir: t.TempDir(), Main: product, t: t}
	m.Write(lines...)
	return m
}

// Between is New for a migration from one URL to another.
func Between(t testing.TB, source, target string, lines ...string) *Migration {
	t.Helper()
	return New(t, append([]string{fmt.Sprintf("source: {url: %q}\ntarget: {url: %q}", source, target)}, lines...)...)
}

// File returns the path of the migration's file.
func (m *Migration) File() string { return filepath.Join(m.Dir, "pontoon.yaml") }

// Write replaces the file, but for its name.
func (m *Migration) Write(lines ...string) {
	m.t.Helper()
	text := "name: " + m.Name + "\n" + strings.Join(lines, "\n") + "\n"
	if err := os.WriteFile(m.File(), []byte(text), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

// Want runs a command, fails the test unless it exits with this status, and returns all that it printed.
func (m *Migration) Want(status int, args ...string) string {
	m.t.Helper()
	return m.Start(args...).Want(status)
}

// Must is Want for a command that succeeds.
func (m *Migration) Must(args ...string) string {
	m.t.Helper()
	return m.Want(0, args...)
}

// JSON runs a command with --json, and decodes its standard output.
func (m *Migration) JSON(into any, args ...string) {
	m.t.Helper()
	p := m.Start(append(args, "--json")...)
	p.Want(0)
	if err := json.Unmarshal([]byte(p.Stdout()), into); err != nil {
		m.t.Fatalf("%v: %v in %s", args, err, p.Stdout())
	}
}

// Status is what `status --json` promises.
type Status struct {
	Phase      string  `json:"phase"`
	State      string  `json:"state"`
	LagSeconds float64 `json:"lag_seconds"`
	Incident   *struct {
		ID json.Number `json:"id"`
	} `json:"incident"`
}

// AwaitStatus asks for the status until it is as wanted. It gives up if a watched process ends.
func (m *Migration) AwaitStatus(wanted func(Status) bool, watched ...*Process) (status Status) {
	m.t.Helper()
	Await(m.t, func() error {
		p := m.Start("status", "--json")
		status = Status{}
		if p.Wait() != 0 || json.Unmarshal([]byte(p.Stdout()), &status) != nil || !wanted(status) {
			return fmt.Errorf("the status is %s", p.Output())
		}
		return nil
	}, watched...)
	return status
}

// AwaitLoad waits until the stream has taken over. The rows of a load are there well before that.
func (m *Migration) AwaitLoad(watched ...*Process) {
	m.t.Helper()
	m.AwaitStatus(func(s Status) bool { return s.Phase == "replicate" }, watched...)
}

// AwaitIncident returns the id of the incident that the migration comes to wait on.
func (m *Migration) AwaitIncident(watched ...*Process) string {
	m.t.Helper()
	return m.AwaitStatus(func(s Status) bool { return s.Incident != nil }, watched...).Incident.ID.String()
}

// Await tries until there is no error. It gives up if a watched process ends.
func Await(t testing.TB, try func() error, watched ...*Process) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		ended := slices.IndexFunc(watched, func(p *Process) bool { return p != nil && p.Ended() })
		err := try()
		switch {
		case err == nil:
			return
		case ended >= 0:
			t.Fatalf("%s ended while %v", watched[ended], err)
		case time.Now().After(deadline):
			t.Fatalf("after %s, %v", patience, err)
		}
		time.Sleep(pause)
	}
}

// AwaitLines waits until a query returns exactly these lines. Its tables need not exist yet, and watched may be nil.
func AwaitLines(t testing.TB, db *pgtest.DB, watched *Process, query string, want ...string) {
	t.Helper()
	Await(t, func() error {
		got, err := db.TryLines(query)
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s gives %q, not %q", query, got, want)
		}
		return nil
	}, watched)
}

// WantEqual fails the test unless both databases have the same user tables, with the same rows.
func WantEqual(t testing.TB, source, target *pgtest.DB) {
	t.Helper()
	if err := difference(t, source, target); err != nil {
		t.Fatal(err)
	}
}

// AwaitEqual waits until WantEqual would pass.
func AwaitEqual(t testing.TB, source, target *pgtest.DB, watched ...*Process) {
	t.Helper()
	Await(t, func() error { return difference(t, source, target) }, watched...)
}

func difference(t testing.TB, source, target *pgtest.DB) error {
	comparisons, err := scratch.Compare(t.Context(), source.Pool, target.Pool)
	for _, c := range comparisons {
		if c.Difference != "" {
			return fmt.Errorf("%s differs, with %d and %d rows: %s", c.Table, c.SourceRows, c.TargetRows, c.Difference)
		}
	}
	return err
}
