// Package pgtest gives tests databases on real PostgreSQL servers.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/scratch"
)

var (
	running   atomic.Pointer[scratch.Server]
	databases atomic.Int64
	shared    = sync.OnceValues(func() (*scratch.Server, error) {
		server, err := scratch.Start(context.Background(), "fsync=off")
		running.Store(server)
		return server, err
	})
)

// Main runs a package's tests, then stops the server that they shared.
func Main(m *testing.M) {
	code := m.Run()
	if server := running.Load(); server != nil {
		server.Stop()
	}
	os.Exit(code)
}

// A DB is a database that lasts as long as its test. Its methods fail the test on any error.
type DB struct {
	URL  string
	Pool *pgxpool.Pool
	t    testing.TB
}

// New creates a database on the package's shared server, and runs the scripts in it.
func New(t testing.TB, scripts ...string) *DB {
	t.Helper()
	server, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	return NewOn(t, server, scripts...)
}

// Server starts a server for one test, which may crash it. Settings are name=value.
func Server(t testing.TB, settings ...string) *scratch.Server {
	t.Helper()
	server, err := scratch.Start(t.Context(), settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	return server
}

// NewOn is New on a given server.
func NewOn(t testing.TB, server *scratch.Server, scripts ...string) *DB {
	t.Helper()
	url, err := server.CreateDatabase(t.Context(), fmt.Sprint("test", databases.Add(1)))
	if err != nil {
		t.Fatal(err)
	}
	pool, err := pgxpool.New(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// Slots are few, and shared by the server's databases. An active one is left.
		_, _ = pool.Exec(context.Background(), `SELECT pg_drop_replication_slot(slot_name)
			FROM pg_replication_slots WHERE database = current_database() AND NOT active`)
		pool.Close()
	})
	db := &DB{URL: url, Pool: pool, t: t}
	for _, script := range scripts {
		db.Exec(script)
	}
	return db
}

// Exec runs one statement or, without arguments, several as one transaction.
func (db *DB) Exec(sql string, args ...any) {
	db.t.Helper()
	if _, err := db.Pool.Exec(db.t.Context(), sql, args...); err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
}

// Lines returns a query's rows as psql -At would print them, but with NULL spelt out.
func (db *DB) Lines(sql string, args ...any) []string {
	db.t.Helper()
	lines, err := db.TryLines(sql, args...)
	if err != nil {
		db.t.Fatalf("%s: %v", sql, err)
	}
	return lines
}

// TryLines is Lines for a query that may fail.
func (db *DB) TryLines(sql string, args ...any) ([]string, error) {
	rows, _ := db.Pool.Query(db.t.Context(), sql, append([]any{pgx.QueryExecModeSimpleProtocol}, args...)...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var line []byte
		for _, cell := range row.RawValues() {
			if cell == nil {
				cell = []byte("NULL")
			}
			line = append(append(line, '|'), cell...)
		}
		return string(line[1:]), nil
	})
}

// Want fails the test unless a query returns exactly these lines.
func (db *DB) Want(sql string, want ...string) {
	db.t.Helper()
	if got := db.Lines(sql); !slices.Equal(got, want) {
		db.t.Fatalf("%s:\n got %q\nwant %q", sql, got, want)
	}
}
