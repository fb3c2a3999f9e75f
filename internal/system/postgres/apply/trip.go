package apply

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

const (
	// maxPrepared bounds the server's memory. Further statements are planned each time.
	maxPrepared = 2000
	// The server starts on what it has while the rest is sent in pieces of this size.
	pieceBytes = 128 << 10
	keptBytes  = 16 << 20
)

// A trip takes statements to the server and their results back, once. pgx's own pipeline cannot hold a COPY.
type trip struct {
	*session
	statements []statement
	names      []string
	parses     []bool
}

// run sends what is pending and then the statements, in order, and returns the first failure.
func (s *session) run(ctx context.Context, statements []statement) error {
	t := s.newTrip(appendWithSettings(s.pending, statements))
	if s.pending = nil; len(t.statements) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	socket := s.conn.PgConn().Conn()
	hangUp := func() { _ = socket.Close() } // it ends both directions, and pgx then cancels the statement
	defer context.AfterFunc(ctx, hangUp)()
	sent := make(chan error, 1)
	go func() {
		err := t.send(postgres.WatchedWrites(socket))
		if sent <- err; err != nil {
			hangUp()
		}
	}()
	outcome, err := t.receive(context.WithoutCancel(ctx))
	if err != nil {
		hangUp()
	}
	if err = errors.Join(err, <-sent); err != nil {
		return unwritten(cmp.Or(ctx.Err(), err))
	}
	return outcome
}

func appendWithSettings(list, statements []statement) []statement {
	list = slices.Grow(list, len(statements))
	for _, st := range statements {
		if st.without == "" {
			list = append(list, st)
		} else {
			list = append(list, control("SET LOCAL "+st.without+" = off"), st, control("SET LOCAL "+st.without+" TO DEFAULT"))
		}
	}
	return list
}

func (s *session) newTrip(statements []statement) *trip {
	t := &trip{s, statements, make([]string, len(statements)), make([]bool, len(statements))}
	fresh := map[string]string{}
	for i := range statements {
		sql := statements[i].sql
		t.names[i] = cmp.Or(s.prepared[sql], fresh[sql])
		if t.parses[i] = t.names[i] == ""; t.parses[i] && len(s.prepared)+len(fresh) < maxPrepared {
			s.named++
			t.names[i] = "pontoon" + strconv.Itoa(s.named)
			fresh[sql] = t.names[i]
		}
	}
	return t
}

var allBinary = []int16{pgx.BinaryFormatCode}

func (t *trip) send(to io.Writer) (err error) {
	out := t.buffer[:0]
	add := func(message pgproto3.FrontendMessage) {
		if err == nil {
			out, err = message.Encode(out)
		}
		if err == nil && len(out) >= pieceBytes {
			_, err = to.Write(out)
			out = out[:0]
		}
	}
	for i := range t.statements {
		st := &t.statements[i]
		if t.parses[i] {
			add(&pgproto3.Parse{Name: t.names[i], Query: st.sql})
		}
		add(&pgproto3.Bind{PreparedStatement: t.names[i], ParameterFormatCodes: allBinary, Parameters: st.params})
		add(&pgproto3.Execute{})
		for piece := range slices.Chunk(st.stream, pieceBytes) {
			add(&pgproto3.CopyData{Data: piece})
		}
		if st.stream != nil {
			add(&pgproto3.CopyDone{})
		}
	}
	if add(&pgproto3.Sync{}); err == nil {
		_, err = to.Write(out)
	}
	if cap(out) <= keptBytes {
		t.buffer = out
	}
	return err
}

// receive reads on after a wrong count, to learn what was prepared. After an error the server skips the rest.
func (t *trip) receive(ctx context.Context) (outcome, err error) {
	for i := 0; ; {
		message, err := t.conn.PgConn().ReceiveMessage(ctx)
		if err != nil {
			return nil, err
		}
		st := &t.statements[min(i, len(t.statements)-1)]
		switch message := message.(type) {
		case *pgproto3.ParseComplete:
			if t.names[i] != "" {
				t.prepared[st.sql] = t.names[i]
			}
		case *pgproto3.DataRow:
			if st.reads != nil {
				st.reads(message.Values)
			}
		case *pgproto3.EmptyQueryResponse:
			i++
		case *pgproto3.CommandComplete:
			if i++; outcome == nil {
				outcome = st.judge(pgconn.NewCommandTag(string(message.CommandTag)), nil)
			}
		case *pgproto3.ErrorResponse:
			outcome = cmp.Or(outcome, st.judge(pgconn.CommandTag{}, pgconn.ErrorResponseToPgError(message)))
		case *pgproto3.ReadyForQuery:
			return outcome, nil
		}
	}
}
