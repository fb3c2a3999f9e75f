package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A session sends statements in as few round trips as it can.
type session struct {
	conn     *pgx.Conn
	prepared map[string]string // names by SQL
	named    int
	// pending goes out ahead of the next statements.
	pending  []statement
	discards discards
	buffer   []byte // for sending
}

// A failure is a statement that failed for its data, or touched the wrong number of rows.
type failure struct {
	statement *statement
	cause     error // nil for a wrong count
	got       int
}

func (f *failure) Error() string { return "a statement failed for its data" }

func control(sql string) statement { return statement{sql: sql, want: anyCount} }

// attempt runs statements and, if one fails for its data, undoes them and returns a *failure.
func (s *session) attempt(ctx context.Context, statements []statement) error {
	for i := range statements {
		if statements[i].err != nil {
			return &failure{statement: &statements[i], cause: statements[i].err}
		}
	}
	if len(statements) == 0 {
		return nil
	}
	s.pending = append(s.pending, control("SAVEPOINT attempt"))
	err := s.run(ctx, statements)
	var failed *failure
	if errors.As(err, &failed) {
		if _, err := s.conn.Exec(ctx, "ROLLBACK TO attempt"); err != nil {
			return err
		}
	}
	if err == nil {
		s.discards.note(statements)
	}
	s.pending = append(s.pending, control("RELEASE attempt"))
	return err
}

func (st *statement) judge(tag pgconn.CommandTag, err error) error {
	switch got := int(tag.RowsAffected()); {
	case err != nil && st.table != nil && blamesData(err):
		return &failure{statement: st, cause: err}
	case err != nil:
		return unwritten(err)
	case st.accepts != nil && st.accepts(got), st.accepts == nil && (st.want == anyCount || st.want == got):
		return nil
	case st.table == nil:
		return errDisplaced // only the owner's own rows are counted outside a table
	default:
		return &failure{statement: st, got: got}
	}
}

func unwritten(cause error) error { return fmt.Errorf("write to the target: %w", cause) }

// blamesData tells what a change or the table's definition causes from what the connection or the server does.
func blamesData(err error) bool {
	var server *pgconn.PgError
	if !errors.As(err, &server) {
		return false
	}
	return !slices.Contains([]string{"08", "25", "26", "40", "53", "55", "57", "58", "XX"}, server.Code[:2])
}

// rollback ends any open transaction.
func (s *session) rollback(ctx context.Context) error {
	s.pending = nil
	if s.conn.PgConn().TxStatus() == 'I' {
		return nil
	}
	_, err := s.conn.Exec(ctx, "ROLLBACK")
	return err
}
