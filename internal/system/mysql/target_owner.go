package mysql

import (
	"context"
	"database/sql"
	"regexp"
	"strings"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/narrow"
	"github.com/pontoon-db/pontoon/internal/sqltarget"
)

const (
	// originVariable holds the Claim.Source in the sessions that write a target, so that triggers can tell them.
	originVariable = "@pontoon_origin"
	// writingMode refuses what the server would otherwise cut or replace.
	writingMode = "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION'"
	// tagsTable gets a row with the origin, and loses it again, at the start of each such transaction.
	tagsTable = "pontoon_tags"
)

func isTags(name change.Name) bool {
	return name.Name == tagsTable && strings.HasPrefix(name.Schema, ownPrefix)
}

// stateTables have the migration's name for their key. The one that is made last shows that all are there.
var stateTables = []string{
	`{OWNER} (xout varchar(64) PRIMARY KEY, copy_id varchar(200), source_id text, token varchar(64), beat bigint, displaced text, routing longtext DEFAULT (''))`,
	`{POSITIONS} (xout varchar(64), slot_name varchar(128), lastcommitpos mediumtext, token varchar(64), PRIMARY KEY (xout, slot_name))`,
	`{CHUNKS} (xout varchar(64), source_schema varchar(256), source_table varchar(256), place int, target_table text, load_point mediumtext,
	copied bigint, bounds longtext, PRIMARY KEY (xout, source_schema, source_table, place))`,
	`{DEFERRED} (id bigint AUTO_INCREMENT PRIMARY KEY, xout varchar(64), stage varchar(20), target_table text, statement mediumtext)`,
	`{TAGS} (session bigint unsigned PRIMARY KEY, origin varchar(1000))`,
	`{SHAPES} (xout varchar(64), source_schema varchar(256), source_table varchar(256), shape longtext, PRIMARY KEY (xout, source_schema, source_table))`,
	`{SHARES} (xout varchar(64), source_schema varchar(256), source_table varchar(256), target_table varchar(300), owned longtext,
	PRIMARY KEY (xout, source_schema, source_table), KEY (target_table))`,
}

var statePart = regexp.MustCompile(`\{\w+\}|:\d`)

// system implements sqltarget.System.
type system struct{ *Target }

func (s system) StateSQL(text string) string { return stateSQL(s.state, text) }

func (s system) Homes(ctx context.Context) (homes []sqltarget.Home, err error) {
	err = s.db.each(ctx, "SELECT table_schema FROM information_schema.tables WHERE table_schema LIKE 'pontoon%' AND table_name = 'pontoon_shares'", func(row []string) {
		homes = append(homes, func(text string) string { return stateSQL(row[0], text) })
	})
	return homes, err
}

func stateSQL(database, text string) string {
	return statePart.ReplaceAllStringFunc(text, func(part string) string {
		if part[0] == ':' {
			return "?"
		}
		return quoteName(change.Name{Schema: database, Name: ownPrefix + strings.ToLower(strings.Trim(part, "{}"))})
	})
}

func (s system) CreateState(ctx context.Context) error {
	err := s.db.try(ctx, s.StateSQL("SELECT 1 FROM {SHARES} LIMIT 0"))
	if !absent(err) {
		return err
	}
	err = s.db.try(ctx, "CREATE DATABASE IF NOT EXISTS "+quote(s.state))
	for i := 0; i < len(stateTables) && err == nil; i++ {
		err = s.db.try(ctx, "CREATE TABLE IF NOT EXISTS "+s.StateSQL(stateTables[i])+s.db.tableOptions())
	}
	return err
}

func (system) NoState(err error) bool                    { return absent(err) }
func (system) Unreadable(err error) bool                 { return absent(err) || denied(err) }
func (system) OwnRows(table *change.Table) string        { return ownRows(table) }
func (system) LongText(text string) any                  { return text }
func (system) QuoteName(name change.Name) string         { return quoteName(name) }
func (system) Explain(operation string, err error) error { return explainTarget(operation, err) }

// Connect gives each session a lock that is named after the token, by which a later owner finds it.
func (s system) Connect(o *sqltarget.Owner, claim change.Claim, token string) (*sql.DB, sqltarget.Writer, error) {
	login := s.db.login.Clone()
	login.ClientFoundRows, login.MaxAllowedPacket = true, s.db.largestPacket()
	login.Params["sql_mode"], login.Params["foreign_key_checks"], login.Params["sql_safe_updates"] = writingMode, "0", "0"
	login.Params[originVariable] = string(appendQuoted(nil, []byte(claim.Source)))
	login.Params["@pontoon_lock"] = "GET_LOCK(CONCAT('" + token + "', CONNECTION_ID()), 0)"
	// Without locks on gaps, slots that write different rows never wait for one another.
	if _, renamed := s.db.variables["transaction_isolation"]; renamed {
		login.Params["transaction_isolation"] = "'READ-COMMITTED'"
	} else {
		login.Params["tx_isolation"] = "'READ-COMMITTED'"
	}
	sessions := s.db.pool(login)
	sessions.SetMaxIdleConns(s.db.settings.Slots + s.db.settings.Load.Parallel + 2)
	return sessions, &owner{Owner: o, db: s.db}, nil
}

// An owner implements change.Owner and sqltarget.Writer.
type owner struct {
	*sqltarget.Owner
	db *Database
}

func (o *owner) Evict(ctx context.Context, token string) error {
	var sessions []string
	err := o.db.each(ctx, "SELECT id FROM information_schema.processlist WHERE IS_USED_LOCK(CONCAT(?, id))", func(row []string) {
		sessions = append(sessions, row[0])
	}, token)
	for _, id := range sessions {
		_ = o.db.try(ctx, "KILL "+id) // it may have ended; if it lives on, the takeover waits for its locks
	}
	if err != nil || len(sessions) == 0 {
		return err
	}
	return o.awaitEnd(ctx, sessions)
}

// awaitEnd gives killed sessions a second to go, since MySQL now and then garbles a login that overlaps their end.
func (o *owner) awaitEnd(ctx context.Context, sessions []string) error {
	query := "SELECT id FROM information_schema.processlist WHERE id IN (" + strings.Join(sessions, ", ") + ")"
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		left := false
		if err := o.db.each(ctx, query, func([]string) { left = true }); err != nil || !left {
			return err
		}
	}
	return nil
}

func (o *owner) Tag(ctx context.Context, tx *sqltarget.Tx) {
	tx.Exec(ctx, "INSERT INTO {TAGS} VALUES (CONNECTION_ID(), "+originVariable+")")
	tx.Exec(ctx, "DELETE FROM {TAGS} WHERE session = CONNECTION_ID()")
}

// Ready has nothing to do: the sessions neither check foreign keys nor set off their actions.
func (*owner) Ready(context.Context, []*change.Pair, bool) (map[change.Name]bool, error) {
	return nil, nil
}

func (o *owner) Table(pair *change.Pair) sqltarget.Table { return o.db.newTable(pair) }
func (*owner) Deferred(error) *narrow.Cause              { return nil }
func (o *owner) Release() error                          { return o.DB.Close() }
