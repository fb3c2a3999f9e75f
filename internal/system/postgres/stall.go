package postgres

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pontoon-db/pontoon/internal/stall"
)

// A socket ends its connection if both ends only wait for each other.
type socket struct {
	*stall.Socket
	// copying says that the latest message was sent whole, and may be part of a COPY to the server, which then rightly waits for more.
	copying atomic.Bool
}

// socketOf looks under TLS and other layers. It returns nil if the connection was not dialled by a Config.
func socketOf(conn any) *socket {
	switch conn := conn.(type) {
	case *socket:
		return conn
	case interface{ NetConn() net.Conn }:
		return socketOf(conn.NetConn())
	}
	return nil
}

// A backend is the server's end of a socket.
type backend struct{ pid, seenAt, server []byte }

const serverAddress = `concat(inet_server_addr(), ':', inet_server_port())`

// ask is a stall.Judge. A server that does not answer, or is another, proves nothing.
func (s *socket) ask(ctx context.Context, config *pgconn.Config, b backend, end bool) (stuck bool) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return false
	}
	defer conn.Close(ctx)
	// A new slot's wait for WAL is listed as one for the client.
	result := conn.ExecParams(ctx, `SELECT CASE WHEN stuck AND $5 THEN pg_terminate_backend(pid) END FROM (
			SELECT pid, pid IS NULL OR wait_event_type = 'Client' AND (state ~ '^idle' OR
				NOT ($4 AND wait_event = 'ClientRead') AND query !~ '^CREATE_REPLICATION_SLOT') AS stuck
			FROM (SELECT) one LEFT JOIN pg_stat_activity ON pid = $1 AND extract(epoch FROM backend_start) <= $2
			WHERE `+serverAddress+` = $3) verdict WHERE stuck`,
		[][]byte{b.pid, b.seenAt, b.server, strconv.AppendBool(nil, s.copying.Load()), strconv.AppendBool(nil, end)}, nil, nil, nil).Read()
	return result.Err == nil && len(result.Rows) > 0
}

// Watched returns r, which reads from conn, so that a wait in it ends if the connection stalls.
// The socket cannot count its own reads, since pgx may leave one open on an idle connection.
func Watched(r io.Reader, conn io.Writer) io.Reader {
	if s := socketOf(conn); s != nil {
		return socketReader{r, s}
	}
	return r
}

type socketReader struct {
	r io.Reader
	s *socket
}

func (w socketReader) Read(p []byte) (int, error) { return w.s.Receive(w.r, p) }

// WatchedWrites is Watched for the other direction, and for a sender that never pauses inside a COPY.
func WatchedWrites(conn io.Writer) io.Writer { return watchWrites(conn, false) }

func watchWrites(conn io.Writer, mayPause bool) io.Writer {
	if s := socketOf(conn); s != nil {
		return socketWriter{conn, s, mayPause}
	}
	return conn
}

type socketWriter struct {
	w        io.Writer
	s        *socket
	mayPause bool
}

func (w socketWriter) Write(p []byte) (int, error) {
	const query, copyData = 'Q', 'd'
	w.s.copying.Store(false)
	defer w.s.copying.Store(w.mayPause && len(p) > 0 && (p[0] == query || p[0] == copyData))
	return w.s.Send(w.w, p)
}
