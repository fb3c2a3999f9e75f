package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

const notes = "CREATE TABLE notes (id int PRIMARY KEY, body text)"

func openSession(t *testing.T, url string) *session {
	t.Helper()
	config, err := postgres.Config(url, "trip")
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgx.ConnectConfig(t.Context(), config.ConnConfig)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = closeConn(conn) })
	return &session{conn: conn, prepared: map[string]string{}, pending: []statement{control("BEGIN")}}
}

// copyNotes sends 1 kB for each id, so that 20,000 are more than the sockets hold.
func copyNotes(first, n int) statement {
	var stream []byte
	for id := range n {
		stream = fmt.Appendf(stream, "%d\t%s\n", first+id, bytes.Repeat([]byte("x"), 1000))
	}
	return statement{table: &table{}, sql: "COPY notes FROM STDIN", stream: stream, want: n}
}

func TestATripThatFailsInACopyLeavesTheSessionUsable(t *testing.T) {
	for _, encrypted := range []bool{false, true} {
		db := pgtest.NewOn(t, pgtest.Server(t), notes, "INSERT INTO notes VALUES (5, 'old')")
		url := db.URL
		if encrypted {
			url = db.Encrypt()
		}
		s, ctx := openSession(t, url), t.Context()
		last := statement{table: &table{}, sql: "UPDATE notes SET body = 'new' WHERE id = 5", want: 1}

		statements := []statement{copyNotes(100_000, 3), copyNotes(1, 20_000), last}
		failed, ok := errors.AsType[*failure](s.attempt(ctx, statements))
		if !ok || failed.statement.want != 20_000 || !violatesUnique(failed.cause) {
			t.Fatalf("got %+v, want the duplicate in the second COPY", failed)
		}

		err := errors.Join(s.attempt(ctx, []statement{copyNotes(6, 20_000), last}), s.run(ctx, []statement{control("COMMIT")}))
		if err != nil {
			t.Fatal(err)
		}
		db.Want("SELECT concat_ws(' ', count(*), min(id), max(id), min(body)) FROM notes", "20001 5 20005 new")
	}
}

func TestACancelledTripEndsWhileTheServerWaitsForALock(t *testing.T) {
	db := pgtest.New(t, notes)
	holder, s := openSession(t, db.URL), openSession(t, db.URL)
	if err := holder.run(t.Context(), []statement{control("LOCK notes")}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.run(ctx, []statement{copyNotes(1, 20_000), control("COMMIT")}) }()
	awaitWaiters(db, "1")

	cancel()

	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	awaitWaiters(db, "0")
	if err := holder.rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	db.Want("SELECT count(*) FROM notes", "0")
}
