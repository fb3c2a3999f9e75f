package postgres

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/stall/stalltest"
)

const shortSilence = 100 * time.Millisecond

func connectThroughProxy(t *testing.T, db *pgtest.DB) (conn *pgx.Conn, network *stalltest.Proxy) {
	network, url := stalltest.Before(t, db.URL)
	config, err := configure(url, "watched", shortSilence)
	if err == nil {
		conn, err = pgx.ConnectConfig(t.Context(), config.ConnConfig)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn, network
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAStalledConnectionEndsAndFreesItsLocks(t *testing.T) {
	db := pgtest.New(t, `CREATE TABLE t (n int)`)
	for name, wait := range map[string]func(context.Context, *pgx.Conn, *stalltest.Proxy) error{
		"a statement": func(ctx context.Context, conn *pgx.Conn, network *stalltest.Proxy) error {
			network.Stall()
			_, err := conn.Exec(ctx, "COMMIT")
			return err
		},
		"the end of a copy": func(ctx context.Context, conn *pgx.Conn, network *stalltest.Proxy) error {
			_, err := conn.PgConn().CopyFrom(ctx, readerFunc(func([]byte) (int, error) {
				network.Stall()
				return 0, io.EOF
			}), "COPY t FROM STDIN")
			return err
		},
		"a copy whose last rows are sent with its end": func(ctx context.Context, conn *pgx.Conn, network *stalltest.Proxy) error {
			sender := pgproto3.NewFrontend(nil, WatchedWrites(conn.PgConn().Conn()))
			exchange := func(messages ...pgproto3.FrontendMessage) error {
				for _, message := range messages {
					sender.Send(message)
				}
				if err := sender.Flush(); err != nil {
					return err
				}
				_, err := conn.PgConn().ReceiveMessage(ctx)
				return err
			}
			if err := exchange(&pgproto3.Query{String: "COPY t FROM STDIN"}); err != nil {
				t.Fatal(err)
			}
			network.Stall()
			return exchange(&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{})
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		conn, network := connectThroughProxy(t, db)
		if _, err := conn.Exec(ctx, "BEGIN; LOCK t"); err != nil {
			t.Fatal(err)
		}
		if err := wait(ctx, conn, network); err == nil || ctx.Err() != nil {
			t.Errorf("%s: %v", name, err)
		}
		db.Exec(`SET LOCAL lock_timeout = '1min'; LOCK t`)
	}
}

func TestASlowStatementAPausedCopyAndAnIdleTransactionAreNoStalls(t *testing.T) {
	conn, _ := connectThroughProxy(t, pgtest.New(t, `CREATE TABLE t (n int)`))
	const long = 8 * shortSilence
	_, slow := conn.Exec(t.Context(), "BEGIN; SELECT pg_sleep(0.8)")
	time.Sleep(long)
	pause := readerFunc(func([]byte) (int, error) { time.Sleep(long); return 0, io.EOF })
	_, paused := conn.PgConn().CopyFrom(t.Context(), io.MultiReader(pause, strings.NewReader("1\n"), pause), "COPY t FROM STDIN")
	if err := errors.Join(slow, paused); err != nil {
		t.Error(err)
	}
}

func TestEverySessionCommitsDurably(t *testing.T) {
	for given, want := range map[string]string{"off": "on", "local": "local", "remote_apply": "remote_apply"} {
		pool, err := Connect(t.Context(), pgtest.New(t).URL+"&synchronous_commit="+given, "test")
		if err != nil {
			t.Fatal(err)
		}
		var got string
		if err := pool.QueryRow(t.Context(), "SHOW synchronous_commit").Scan(&got); err != nil || got != want {
			t.Errorf("%s became %s: %v", given, got, err)
		}
		pool.Close()
	}
}
