package commands

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestARunWhoseTemporalCannotWriteStopsWithTheDisksFault(t *testing.T) {
	source, target := pgtest.New(t, "CREATE TABLE t (id int PRIMARY KEY)"), pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	run := m.Start("run")
	m.AwaitLoad(run)
	if err := unix.Prlimit(run.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 0, Max: unix.RLIM_INFINITY}, nil); err != nil {
		t.Fatal(err)
	}
	source.Exec("INSERT INTO t VALUES (1)")
	if output := run.Want(1); !strings.Contains(output, "disk I/O error") || !strings.Contains(output, "make room") {
		t.Errorf("the run printed: %s", output)
	}
	m.Must("run", "--until", "caught-up")
	target.Want("TABLE t", "1")
}
