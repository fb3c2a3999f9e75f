package ledger

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// A State is a status of ora2pg_proc or ora2pg_slots.
type State string

// The states.
const (
	Starting   State = "STARTING"
	Active     State = "ACTIVE"
	Idle       State = "IDLE"
	Seeking    State = "SEEK"
	Paused     State = "PAUSE"
	Stopping   State = "STOPPING"
	Stopped    State = "STOP"
	Restarting State = "RESTARTING"
	Aborted    State = "ABORT"
	Failed     State = "ERROR"
)

// died is the outcome of a run that left none.
const died = "died"

// A run is attended while a session holds its lock and reports in. The lock
// tells of a killed process at once, and the time of a lost machine.
const attended = `(r.ended_at IS NULL AND r.seen_at IS NOT NULL AND r.seen_at > now() - interval '30 s' AND EXISTS (
	SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 2
	AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND classid = 'pontoon_runs'::regclass AND objid = r.number::oid))`

// A run is also live in the moment before it is first attended.
const live = `(` + attended + ` OR r.ended_at IS NULL AND r.seen_at IS NULL AND r.started_at > now() - interval '10 s')`

// A Start describes a run that begins.
type Start struct {
	Run, By, File string
	// Copy is the first of the runs that continue one another.
	Copy       string
	Paused     bool
	Parameters config.Parameters
}

// CheckAlone refuses while another copy of the migration runs.
func (l *Ledger) CheckAlone(ctx context.Context, copy string) error {
	type rival struct {
		By    string
		Since time.Time
	}
	var rivals []rival
	// The session of a process that was just killed takes a moment to end.
	patience := time.Now().Add(time.Second)
	err := Poll(ctx, func() (done bool, err error) {
		rivals, err = collect[rival](ctx, l, `SELECT started_by, started_at FROM pontoon_runs r WHERE copy <> $1 AND `+attended, postgres.Once, copy)
		return len(rivals) == 0 || time.Now().After(patience), err
	})
	switch {
	case notInstalled(err):
		return nil
	case err == nil && len(rivals) > 0:
		return change.Refuse("stop that run first", "%s is already running, since %s (started by %s)",
			l.name, rivals[0].Since.UTC().Format(time.RFC3339), rivals[0].By)
	}
	return err
}

// BeginRun opens a run's audit record, and closes those of runs that died.
func (l *Ledger) BeginRun(ctx context.Context, start Start) error {
	var version string
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	var batch pgx.Batch
	batch.Queue(`UPDATE pontoon_runs SET ended_at = coalesce(seen_at, started_at), outcome = $2, end_position = m.position
		FROM pontoon_migration m WHERE ended_at IS NULL AND id <> $1`, start.Run, died)
	batch.Queue(`INSERT INTO pontoon_runs (id, copy, started_by, paused, parameters, start_position)
		SELECT $1, $2, $3, $4, $5, position FROM pontoon_migration ON CONFLICT DO NOTHING`,
		start.Run, start.Copy, start.By, start.Paused, start.Parameters)
	batch.Queue(`UPDATE pontoon_migration SET in_passes = $1, next_pass_at = NULL`, l.mode != "")
	l.queueStatistics(&batch, &Progress{ResetStatistics: true})
	batch.Queue(`INSERT INTO ora2pg_proc (xout) VALUES ($1) ON CONFLICT DO NOTHING`, l.name)
	batch.Queue(`UPDATE ora2pg_proc SET start_time = now(), duration = '0', version = $1, config_name = $2, pid = $3`,
		"pontoon "+version, start.File, os.Getpid())
	queueState(&batch, Starting, "")
	if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return err
	}
	if continues := start.Run != start.Copy; continues {
		return nil
	}
	return l.settleRequests(ctx)
}

// An End describes how a run ended.
type End struct {
	Outcome string
	State   State
	Error   string
}

// EndRun closes a run's audit record, unless a later run has done so.
func (l *Ledger) EndRun(ctx context.Context, run string, end End) error {
	return pgx.BeginFunc(ctx, l.pool, func(tx pgx.Tx) error {
		ended, err := tx.Exec(ctx, `UPDATE pontoon_runs SET ended_at = now(), outcome = $2, error = $3, end_position = m.position
			FROM pontoon_migration m WHERE id = $1 AND ended_at IS NULL`, run, end.Outcome, end.Error)
		if err != nil || ended.RowsAffected() == 0 {
			return err
		}
		var batch pgx.Batch
		queueAcknowledgement(&batch, run, math.MaxInt64)
		if end.Error != "" {
			// The activity that failed has stored more than Temporal may be told.
			batch.Queue(`UPDATE ora2pg_proc SET status = $1, error = coalesce(error, $2)`, end.State, end.Error)
			queueSlotsState(&batch, end.State)
		} else {
			queueState(&batch, end.State, "")
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// Trouble shows a failure of a run that has not ended. The text may quote row data.
func (l *Ledger) Trouble(ctx context.Context, run, text string) error {
	return l.exec(ctx, `UPDATE ora2pg_proc SET status = $3, error = $2
		WHERE EXISTS (SELECT FROM pontoon_runs WHERE id = $1 AND ended_at IS NULL)`, run, change.Printable(text), Restarting)
}

func queueState(batch *pgx.Batch, state State, failure string) {
	batch.Queue(`UPDATE ora2pg_proc SET status = $1, error = nullif($2, '')`, state, failure)
	queueSlotsState(batch, state)
}

func queueSlotsState(batch *pgx.Batch, state State) {
	if state == Restarting {
		state = Stopped
	}
	batch.Queue(`UPDATE ora2pg_slots SET status = $1, when_status_changed = now(),
		rate_in_bytes = 0, rate_out_bytes = 0, executeBatchDuration = NULL, pgsession_state = NULL WHERE status <> $1`, state)
	batch.Queue(`UPDATE ora2pg_stats SET value = '0' WHERE metrica IN ('InRate(bytes/sec)', 'OutRate(bytes/sec)', 'ExBatchDur(ms)')`)
}

// An Attendance shows others that a run is alive, for as long as its session lasts.
type Attendance struct {
	session *pgx.Conn
	run     string
}

// Attend begins a run's attendance.
func (l *Ledger) Attend(ctx context.Context, run string) (*Attendance, error) {
	pooled, err := l.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	a := &Attendance{session: pooled.Hijack(), run: run}
	// The lock is shared, since attempts of one run may overlap.
	if _, err := a.session.Exec(ctx, `SELECT pg_advisory_lock_shared('pontoon_runs'::regclass::integer, number::integer)
		FROM pontoon_runs WHERE id = $1`, run); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Renew refreshes the process's figures, and reports whether the run has ended.
func (a *Attendance) Renew(ctx context.Context) (ended bool, err error) {
	memory := []metrics.Sample{
		{Name: "/gc/gomemlimit:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(memory)
	budget, used := memory[0].Value.Uint64(), memory[1].Value.Uint64()-memory[2].Value.Uint64()
	renewed, err := a.session.Exec(ctx, `
		WITH run AS (UPDATE pontoon_runs SET seen_at = now() WHERE id = $1 AND ended_at IS NULL RETURNING id),
		awaited AS (UPDATE ora2pg_errlog SET pg_maintainer_pid = pg_backend_pid() WHERE pg_maintainer_pid <> pg_backend_pid()
			AND id = ANY (ARRAY(SELECT id FROM pontoon_incidents i WHERE run = $1 AND `+waiting+`)))
		UPDATE ora2pg_proc SET duration = date_trunc('second', now() - start_time), pid = $2,
			jvm_mem_total = $3, jvm_mem_used = $4, jvm_mem_used_pct = $5 FROM run`,
		a.run, os.Getpid(), budget, used, 100*used/max(budget, 1))
	return err == nil && renewed.RowsAffected() == 0, err
}

// Close ends the attendance.
func (a *Attendance) Close() { _ = a.session.Close(context.Background()) }

// lockRun comes first in each transaction that writes a run's state, so that no two can deadlock.
func lockRun(ctx context.Context, tx pgx.Tx, run string) (open bool, err error) {
	locked, err := tx.Exec(ctx, `SELECT FROM pontoon_runs WHERE id = $1 AND ended_at IS NULL FOR NO KEY UPDATE`, run)
	return locked.RowsAffected() > 0, err
}
