package apply

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// errDisplaced can be retried: the next claim learns whether another copy or another attempt took over.
var errDisplaced = errors.New("the target's owner or position has changed under this writer")

// An owner shows that it is alive by a backend of its own, and by a beat on it.
const (
	beatEvery = 2 * time.Second
	aliveFor  = 10 * time.Second
)

// An owner holds a token. Every transaction of its checks the token first, and
// all its backends bear it as their name, so that a successor can end them.
type owner struct {
	state
	token string
	tag   string // the first statement of each transaction that writes rows
	proof atomic.Pointer[proof]
	pool  *pgxpool.Pool
	stop  func()
	// invitation is set if this is only a helper of the owner.
	invitation string
	copying    copying

	mu    sync.Mutex
	slots change.Slots
	idle  []*session // the loader's, between chunks

	mirrorRows     map[string][]string // by slot
	mirrorIsBinary bool
}

// Own implements change.Target.
func (t *Target) Own(ctx context.Context, claim change.Claim) (change.Owner, error) {
	o := &owner{state: t.state, token: "pontoon " + rand.Text(), tag: postgres.Tag(claim.Source)}
	var err error
	if o.pool, err = t.writersPool(ctx, o.token); err != nil {
		return nil, err
	}
	beating, err := o.pool.Acquire(ctx)
	if err != nil {
		o.pool.Close()
		return nil, fmt.Errorf("connect to the target: %w", err)
	}
	if err := o.takeOver(ctx, beating.Conn(), claim); err != nil {
		beating.Release()
		o.pool.Close()
		return nil, fmt.Errorf("take over the target: %w", err)
	}
	beats, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var done sync.WaitGroup
	done.Go(func() { o.beat(beats, beating) })
	o.stop = func() { cancel(); done.Wait() }
	return o, nil
}

func (o *owner) takeOver(ctx context.Context, conn *pgx.Conn, claim change.Claim) error {
	if err := o.create(ctx, conn); err != nil {
		return err
	}
	for {
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return o.claim(ctx, tx, claim) })
		// The old owner may have connected again, and frozen with the rows locked.
		const lockNotAvailable = "55P03"
		if server, ok := errors.AsType[*pgconn.PgError](err); !ok || server.Code != lockNotAvailable {
			return err
		}
	}
}

func (o *owner) claim(ctx context.Context, tx pgx.Tx, claim change.Claim) error {
	_, err := tx.Exec(ctx, "SELECT set_config('lock_timeout', '2s', true), pg_advisory_xact_lock(hashtext($1))", postgres.Once, o.schema+o.name)
	if err != nil {
		return err
	}
	if err := o.judge(ctx, tx, claim); err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(o.sql(`SELECT pg_terminate_backend(a.pid) FROM pg_stat_activity a, {owner} o
		WHERE o.xout = $1 AND starts_with(a.application_name, o.token) AND pg_has_role(a.usesysid, 'USAGE')`), o.name)
	batch.Queue(o.sql("SELECT FROM {owner} WHERE xout = $1 FOR UPDATE"), o.name)
	batch.Queue(o.sql(`INSERT INTO {owner} AS o (xout, copy, source, token, pid, alive_at) VALUES ($1, $2, $3, $4, pg_backend_pid(), now())
		ON CONFLICT (xout) DO UPDATE SET copy = $2, source = $3, token = $4, pid = pg_backend_pid(), alive_at = now(), invitation = '',
			displaced = CASE WHEN o.copy = $2 THEN o.displaced ELSE (o.copy || o.displaced)[:100] END
		RETURNING routing`), o.name, claim.Copy, claim.Source, o.token).
		QueryRow(func(row pgx.Row) error { return row.Scan(&o.slots.Routing) })
	// This waits for any commit in flight, so the positions are final.
	batch.Queue(o.sql("UPDATE {positions} SET token = $2 WHERE xout = $1 RETURNING slot_name, lastcommitpos"), o.name, o.token).
		Query(func(rows pgx.Rows) error {
			var slot, position string
			o.slots.Positions = map[string]change.Position{}
			_, err := pgx.ForEachRow(rows, []any{&slot, &position}, func() error {
				o.slots.Positions[slot] = change.Position(position)
				return nil
			})
			return err
		})
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil || o.mirror == nil {
		return err
	}
	return o.adopt(ctx, tx, claim.Routes)
}

// judge refuses a claim that must not succeed.
func (o *owner) judge(ctx context.Context, tx pgx.Tx, claim change.Claim) error {
	var otherSource, displaced, alive bool
	err := tx.QueryRow(ctx, o.sql(`SELECT source <> $3 AND EXISTS (SELECT FROM {positions} WHERE xout = $1), $2 = ANY (displaced),
		copy <> $2 AND alive_at > now() - $4::interval AND EXISTS (SELECT FROM pg_stat_activity a WHERE a.pid = o.pid AND a.application_name = o.token)
		FROM {owner} o WHERE xout = $1`), postgres.Once, o.name, claim.Copy, claim.Source, aliveFor).Scan(&otherSource, &displaced, &alive)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case otherSource:
		return change.FedFromAnother(o.name)
	case displaced:
		return change.TakenOver(o.name)
	case alive:
		return change.BeingWritten(o.name)
	}
	return err
}

func (o *owner) beat(ctx context.Context, conn *pgxpool.Conn) {
	defer func() {
		if conn != nil {
			conn.Release()
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(beatEvery):
		}
		var err error
		if conn == nil {
			if conn, err = o.pool.Acquire(ctx); err != nil {
				continue
			}
		}
		if _, err = conn.Exec(ctx, o.sql("UPDATE {owner} SET alive_at = now(), pid = pg_backend_pid() WHERE xout = $1 AND token = $2"), o.name, o.token); err != nil {
			conn.Release()
			conn = nil
		}
	}
}

// Close implements change.Owner.
func (o *owner) Close() error {
	o.stop()
	o.closeIdle()
	defer o.pool.Close()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	// Backends linger for a moment, and must not keep the next run out.
	_, err := o.pool.Exec(ctx, o.sql("UPDATE {owner} SET alive_at = '-infinity' WHERE xout = $1 AND token = $2"), o.name, o.token)
	return err
}

func (o *owner) closeIdle() {
	for _, s := range o.idle {
		_ = closeConn(s.conn) // it has no transaction open
	}
}

const closeTimeout = 2 * time.Second

func closeConn(conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return conn.Close(ctx)
}

// transact runs work in a transaction that a successor must wait for, or end.
func (o *owner) transact(ctx context.Context, work func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, o.pool, func(tx pgx.Tx) error {
		if err := o.hold(ctx, tx.Conn()); err != nil {
			return err
		}
		return work(tx)
	})
}

func (o *owner) hold(ctx context.Context, conn *pgx.Conn) error {
	tag, err := conn.Exec(ctx, o.sql("SELECT FROM {owner} WHERE xout = $1 AND token = $2 AND $3 IN ('', invitation) FOR KEY SHARE"), o.name, o.token, o.invitation)
	if err == nil && tag.RowsAffected() == 0 {
		return errDisplaced
	}
	return err
}

// writer opens a connection for rows. Foreign keys and ordinary triggers are
// inert on it, since the source has sent their effects already.
func (o *owner) writer(ctx context.Context) (*session, error) {
	pooled, err := o.pool.Acquire(ctx)
	if err != nil {
		return nil, fmt.Errorf("connect to the target: %w", err)
	}
	conn := pooled.Hijack()
	if o.progressOnly {
		return &session{conn: conn, prepared: map[string]string{}}, nil
	}
	// With the server's default compression, large values take several times as long.
	_, err = conn.Exec(ctx, `SET session_replication_role = replica; SET plan_cache_mode = force_generic_plan;
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_memoize = off; SET enable_incremental_sort = off; SET work_mem = '32MB';
		SELECT set_config(name, 'lz4', false) FROM pg_settings WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)`)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("enter the replica role: %w", err), closeConn(conn))
	}
	return &session{conn: conn, prepared: map[string]string{}}, nil
}

// Slots implements change.Owner.
func (o *owner) Slots() change.Slots {
	o.mu.Lock()
	defer o.mu.Unlock()
	return change.Slots{Positions: maps.Clone(o.slots.Positions), Routing: o.slots.Routing}
}
