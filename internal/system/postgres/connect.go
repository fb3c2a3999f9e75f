// Package postgres describes and copies PostgreSQL databases, and holds what
// its capture (logical) and its target (apply) share.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/stall"
)

// Dialect is the dialect of PostgreSQL's catalogs.
const Dialect change.Dialect = "postgres"

// sessionSettings make values read and print alike on every server, and keep
// its timeouts from ending a long copy.
var sessionSettings = map[string]string{
	"client_encoding":                     "UTF8",
	"DateStyle":                           "ISO, YMD",
	"IntervalStyle":                       "iso_8601",
	"TimeZone":                            "UTC",
	"extra_float_digits":                  "3",
	"bytea_output":                        "hex",
	"lc_monetary":                         "C",
	"xmloption":                           "content",
	"standard_conforming_strings":         "on",
	"row_security":                        "off",
	"default_transaction_isolation":       "read committed",
	"statement_timeout":                   "0",
	"lock_timeout":                        "0",
	"idle_in_transaction_session_timeout": "0",
	"jit":                                 "off",
}

const (
	connectTimeout = 20 * time.Second
	longSilence    = 10 * time.Second
)

// finishSession tells whether sessionSettings have reached the server, and describes the backend. It then sets:
//   - the timeouts that only newer servers have, since an older one refuses to start a session that names them;
//   - durable commits, since a source forgets what the target has committed, and a cutover is what its record says;
//   - keepalives, so that the locks of a lost machine go within two minutes.
const finishSession = `SELECT current_setting('row_security') = 'off', pg_backend_pid(), extract(epoch FROM now()), ` + serverAddress + `;
	SELECT set_config(name, value, false) FROM (VALUES ('idle_session_timeout', '0'), ('transaction_timeout', '0'),
		('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'off' THEN 'on' END),
		('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '9')) wanted(name, value)
	WHERE value IS NOT NULL AND current_setting(name, true) IS NOT NULL`

var errPooler = change.Refuse("give pontoon the host and port of PostgreSQL itself",
	"the address is that of a connection pooler such as PgBouncer, which does not pass on the settings of pontoon's sessions")

// prepareSessions has each connection finish its session, and end if it stalls.
func prepareSessions(config *pgconn.Config, silence time.Duration) {
	plain, dial := config.Copy(), config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Socket: stall.NewSocket(conn)}, nil
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(Watched(r, w), watchWrites(w, true))
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, plain.ConnectTimeout)
		defer cancel()
		results, err := conn.Exec(ctx, finishSession).ReadAll()
		if err != nil {
			return err
		}
		row := results[0].Rows[0]
		if string(row[0]) != "t" {
			return errPooler
		}
		if s := socketOf(conn.Conn()); s != nil {
			b := backend{pid: row[1], seenAt: row[2], server: row[3]}
			s.Watch(silence, func(ctx context.Context, last bool) bool { return s.ask(ctx, plain, b, last) })
		}
		return nil
	}
}

// Once, as a query's first argument, spares the round trip that prepares it. The others then travel as text, so none can be a struct.
const Once = pgx.QueryExecModeExec

// Config parses a URL into the settings of pontoon's connections.
func Config(url, application string) (*pgxpool.Config, error) {
	return configure(url, application, longSilence)
}

func configure(url, application string, silence time.Duration) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, change.Refuse("write it as postgres://user:password@host:5432/database", "a PostgreSQL URL cannot be read")
	}
	for name, value := range sessionSettings {
		config.ConnConfig.RuntimeParams[name] = value
	}
	config.ConnConfig.RuntimeParams["application_name"] = application
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	prepareSessions(&config.ConnConfig.Config, silence)
	config.PingTimeout = silence / 2
	// Every user of a pool limits its own parallelism.
	config.MaxConns = 256
	return config, nil
}

// Connect opens a pool, and proves that the server answers.
func Connect(ctx context.Context, url, application string) (*pgxpool.Pool, error) {
	config, err := Config(url, application)
	if err != nil {
		return nil, err
	}
	return ConnectConfig(ctx, config)
}

// ConnectConfig is Connect for a Config that the caller has adjusted.
func ConnectConfig(ctx context.Context, config *pgxpool.Config) (*pgxpool.Pool, error) {
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.AcquireFunc(ctx, func(*pgxpool.Conn) error { return nil }); err != nil {
		pool.Close()
		if errors.Is(err, errPooler) || strings.Contains(err.Error(), "unsupported startup parameter") {
			return nil, errPooler
		}
		return nil, err
	}
	return pool, nil
}
