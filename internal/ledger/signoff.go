package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// A Diagnosis says what a stream waits for. It holds no row data.
type Diagnosis struct {
	// Bottleneck is none, source, pontoon or target.
	Bottleneck  string `json:"bottleneck"`
	Words       string `json:"words"`
	Table       string `json:"table,omitempty"`
	Transaction string `json:"transaction,omitempty"`
	// CatchUpSeconds is nil while the stream does not gain on the source.
	BehindSeconds  float64  `json:"behind_seconds"`
	CatchUpSeconds *float64 `json:"catch_up_seconds"`
	change.LogState
}

// Diagnose stores a run's diagnosis, and adds to what it has applied.
func (l *Ledger) Diagnose(ctx context.Context, run string, d *Diagnosis, changes, commits int64) error {
	return l.exec(ctx, `UPDATE pontoon_run_facts SET diagnosis = $2, changes = changes + $3, commits = commits + $4 WHERE run = $1`, run, d, changes, commits)
}

// NoteSettings stores those with which a run began. They hold no secret.
func (l *Ledger) NoteSettings(ctx context.Context, run, settings string) error {
	return l.exec(ctx, `INSERT INTO pontoon_run_facts (run, settings) VALUES ($1, $2) ON CONFLICT DO NOTHING`, postgres.Once, run, settings)
}

// NoteLoad stores how much the load has copied, in this run and earlier ones.
func (l *Ledger) NoteLoad(ctx context.Context, run string, tables map[change.Name]change.TableLoad) error {
	var rows int64
	for _, table := range tables {
		rows += table.Rows
	}
	return l.exec(ctx, `UPDATE pontoon_run_facts SET loaded_tables = $2, loaded_rows = $3 WHERE run = $1`, postgres.Once, run, len(tables), rows)
}

// explain adds to a status the latest switch, any alarm, and a live run's diagnosis.
func (l *Ledger) explain(ctx context.Context, s *Status) error {
	return l.pool.QueryRow(ctx, `SELECT `+latestSwitch+`, alarm, (SELECT diagnosis FROM pontoon_run_facts WHERE run = $1 AND $2) FROM pontoon_migration`,
		s.Run, s.Live).Scan(&s.Cutover, &s.Alarm, &s.Diagnosis)
}

// A SignOff is the report of one run. It holds no secret and no row data.
type SignOff struct {
	Name      string     `json:"name"`
	Run       int64      `json:"run"`
	By        string     `json:"by"`
	StartedAt time.Time  `json:"started_at"`
	EndedAt   *time.Time `json:"ended_at"`
	Outcome   string     `json:"outcome"`
	Source    string     `json:"source"`
	Target    string     `json:"target"`
	Settings  string     `json:"settings"`
	Counts    struct {
		LoadedTables int64 `json:"loaded_tables"`
		LoadedRows   int64 `json:"loaded_rows"`
		Changes      int64 `json:"changes"`
		Commits      int64 `json:"transactions"`
		AllChanges   int64 `json:"changes_in_all_runs"`
	} `json:"counts"`
	// The lists reach from the migration's beginning, or its latest reset, to the run's end.
	Events    []Event    `json:"events"`
	Decisions []Answered `json:"decisions"`
	Switches  []Switch   `json:"cutovers"`
	// These are as they stand now.
	Mended       []Mended      `json:"mended"`
	Verification *Verification `json:"verification"`
	Alarm        *Alarm        `json:"alarm"`
}

// Answered is an incident, and what was decided.
type Answered struct {
	Incident int64  `json:"incident"`
	Table    string `json:"table"`
	Code     string `json:"code"`
	Decision string `json:"decision"`
	Repaired bool   `json:"repaired"`
}

// SignOff reads the report of the run with this number or, for 0, of the latest. It writes nothing.
func (l *Ledger) SignOff(ctx context.Context, run int64) (*SignOff, error) {
	s := &SignOff{Name: l.name}
	var from, until time.Time
	err := l.pool.QueryRow(ctx, `SELECT number, started_by, started_at, ended_at, outcome, m.source, m.target, alarm, settings, loaded_tables, loaded_rows, changes, commits,
			(SELECT sum(changes)::bigint FROM pontoon_run_facts JOIN pontoon_runs e ON id = run WHERE e.number <= r.number AND e.started_at > reset),
			reset, coalesce((SELECT min(started_at) FROM pontoon_runs WHERE number > r.number), now())
		FROM pontoon_runs r JOIN pontoon_run_facts ON run = id, pontoon_migration m,
			LATERAL (SELECT coalesce(max(given_at), 'epoch') AS reset FROM pontoon_commands WHERE command = 'RESET' AND given_at < started_at) since
		WHERE $1::bigint IN (0, number) ORDER BY number DESC LIMIT 1`, run).
		Scan(&s.Run, &s.By, &s.StartedAt, &s.EndedAt, &s.Outcome, &s.Source, &s.Target, &s.Alarm, &s.Settings,
			&s.Counts.LoadedTables, &s.Counts.LoadedRows, &s.Counts.Changes, &s.Counts.Commits, &s.Counts.AllChanges, &from, &until)
	if notInstalled(err) || errors.Is(err, pgx.ErrNoRows) {
		return nil, change.Refuse("`pontoon history` lists the runs", "%s has no such run", l.name)
	}
	if err != nil {
		return nil, err
	}
	var errs [5]error
	s.Events, errs[0] = l.History(ctx)
	s.Events = slices.DeleteFunc(s.Events, func(e Event) bool { return !e.At.After(from) || e.Run > s.Run || e.Run == 0 && e.At.After(until) })
	s.Decisions, errs[1] = collect[Answered](ctx, l, `SELECT id, source_table, sql_state, coalesce(decision, ''), repaired_at IS NOT NULL
		FROM pontoon_incidents JOIN ora2pg_errlog USING (id) WHERE err_timestamp BETWEEN $1 AND $2 ORDER BY id`, from, until)
	errs[2] = l.pool.QueryRow(ctx, `SELECT coalesce(jsonb_agg(record ORDER BY id), '[]') FROM pontoon_switches s JOIN pontoon_commands ON id = s.command
		WHERE given_at BETWEEN $1 AND $2`, from, until).Scan(&s.Switches)
	s.Mended, errs[3] = l.mended(ctx)
	s.Verification, errs[4] = l.LastVerification(ctx)
	return s, errors.Join(errs[:]...)
}
