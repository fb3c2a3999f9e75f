package apply

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// Some sources let unique values collide inside a transaction, as in SET id = id + 1.
// From the first collision until the source commit, each row that the transaction
// touches leaves the table for a waiting room: a temporary copy with no unique index.
// There pontoon_seq is the row's latest change, or 0 if it has only been fetched.

// mayWait reports whether a failed change could still be part of a valid transaction.
func (t *table) mayWait(c *change.Change, failed *failure) bool {
	// Leaving and coming back would fire the wrong triggers.
	if t.pair.Keyless || t.pair.InOrder() || !c.Op.IsRow() {
		return false
	}
	if failed.cause == nil && failed.statement.want > 0 {
		return c.Op == change.Update && slices.ContainsFunc(t.columns, func(c *column) bool { return c.Identity == change.IdentityAlways })
	}
	return t.pair.Source.KeysCollide && (failed.cause == nil || violatesUnique(failed.cause))
}

func (t *table) room() string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(t.name))
	return fmt.Sprintf("pontoon_waiting_%x", hash.Sum64())
}

// stored lists the target's columns that a row takes along, carried or not.
func (t *table) stored() string {
	var list []string
	for _, c := range t.pair.Target.Columns {
		if c.Generated == nil {
			list = append(list, postgres.Quote(c.Name))
		}
	}
	return join(list)
}

func (s *sink) openRoom(ctx context.Context, t *table) error {
	s.waiting = append(s.waiting, t)
	if err := s.run(ctx, nil); err != nil {
		return err
	}
	_, err := s.conn.Exec(ctx, fmt.Sprintf(`CREATE TEMPORARY TABLE IF NOT EXISTS %[1]s
		(LIKE %[2]s INCLUDING DEFAULTS INCLUDING GENERATED, pontoon_rowid bytea, pontoon_seq bigint) ON COMMIT DROP;
		CREATE INDEX IF NOT EXISTS %[1]s_key ON %[1]s (%[3]s)`, t.room(), t.name, join(names(t.key))))
	return err
}

func (t *table) appendWaiting(list []statement, c *change.Change) []statement {
	var in input
	rowID := change.NullValue
	if c.RowID != nil {
		rowID = change.Value{Kind: change.Bytes, B: c.RowID}
	}
	columns := []string{"pontoon_rowid", "pontoon_seq"}
	values := []string{in.single(wireBytes, rowID, "%s"), in.single(wireInt8, change.IntValue(int64(c.Seq)), "%s")}
	if c.New != nil {
		for _, column := range t.sent(c.New) {
			columns, values = append(columns, column.name), append(values, in.values(column, [][]change.Value{c.New}))
		}
	}
	if c.Op == change.Insert {
		return append(list, t.statement(&in, 1, "INSERT INTO %s (%s) SELECT %s FROM %s", t.room(), join(columns), join(values), in.from()))
	}
	action := "DELETE FROM " + t.room() + " w USING u"
	if c.Op == change.Update {
		action = fmt.Sprintf("UPDATE %s w SET (%s) = ROW(%s) FROM u", t.room(), join(columns), join(values))
	}
	with := t.choose(&in, c, values[0])
	return append(t.appendLock(list, forNoKeyUpdate, c.Before()), t.fetch(c), t.statement(&in, 1, "%s %s WHERE w.ctid = (SELECT tid FROM chosen)", with, action))
}

// fetch moves the table's row with the change's key, if it has one, to the room.
func (t *table) fetch(c *change.Change) statement {
	var in input
	where := t.probe(&in, [][]change.Value{c.Before()})
	return t.statement(&in, anyCount, `WITH gone AS (DELETE FROM %s t USING %s WHERE %s RETURNING t.*)
		INSERT INTO %s (%s, pontoon_seq) SELECT %[5]s, 0 FROM gone`, t.rows, in.from(), where, t.room(), t.stored())
}

// choose finds which of the waiting rows with the change's key is meant: by its
// ROWID, or else by its before-image. If neither tells, it finds none.
func (t *table) choose(in *input, c *change.Change, rowID string) string {
	before := [][]change.Value{c.Before()}
	keys := in.keys(t, before)
	known, fields := t.key, keys
	if c.Old != nil {
		known, fields = t.sent(c.Old), nil
		for _, column := range known {
			fields = append(fields, in.values(column, before))
		}
	}
	// A newcomer that leaves a key while the first holder stays would hide a stray row of the target's.
	first := "true"
	if t.enforced {
		first = "(seq = 0 OR (SELECT min(seq) FROM holders) > 0)"
	}
	return fmt.Sprintf(`WITH u AS MATERIALIZED (SELECT * FROM %s),
		holders AS MATERIALIZED (SELECT w.ctid AS tid, w.pontoon_seq AS seq, w.pontoon_rowid AS its, %s AS meant, %s AS whole, %s = %s AS alike
			FROM %s w, u WHERE %s),
		likely AS (SELECT * FROM holders WHERE (SELECT count(*) FROM holders) = 1 OR CASE WHEN meant IS NULL THEN alike
			ELSE coalesce(its = meant, NOT EXISTS (SELECT FROM holders WHERE its = meant)) END),
		chosen AS (SELECT tid FROM (SELECT * FROM likely ORDER BY seq LIMIT 1) l WHERE (SELECT count(DISTINCT whole) FROM likely) = 1 AND %s)`,
		in.from(), rowID, image(qualified("w", t.columns)), image(qualified("w", known)), image(declared(known, fields)),
		t.room(), t.keyEquals("w", keys), first)
}

// emptyRooms returns the waiting rows to their tables.
func (s *sink) emptyRooms(ctx context.Context, at int) error {
	for _, t := range s.waiting {
		if err := s.release(ctx, t, 0, math.MaxUint32, at); err != nil {
			return err
		}
	}
	s.waiting = nil
	return nil
}

// release returns the rows whose latest change lies in a range, halving it to find one that fails.
func (s *sink) release(ctx context.Context, t *table, low, high int64, at int) error {
	bounds := input{params: [][]byte{be.AppendUint64(nil, uint64(low)), be.AppendUint64(nil, uint64(high))}}
	var list []statement
	if !t.enforced {
		sameKey := t.keyEquals("t", qualified("w", t.key))
		list = append(list, t.statement(&bounds, 0, `SELECT FROM %[1]s w WHERE pontoon_seq BETWEEN $1 AND $2 AND (%[2]s)`, t.room(), strings.Join([]string{
			fmt.Sprintf("EXISTS (SELECT FROM %s t WHERE %s)", t.rows, sameKey),
			fmt.Sprintf("EXISTS (SELECT FROM %s t WHERE %s AND t.pontoon_seq < w.pontoon_seq)", t.room(), sameKey),
		}, " OR ")))
	}
	list = append(list, t.statement(&bounds, anyCount, `WITH back AS (DELETE FROM %s WHERE pontoon_seq BETWEEN $1 AND $2 RETURNING *)
		INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %[3]s FROM back`, t.room(), t.name, t.stored()))
	var failed *failure
	if err := s.attempt(ctx, list); !errors.As(err, &failed) {
		return err
	}
	if low == high {
		return failed.fault(change.Change{Table: t.pair.Source, Seq: uint32(low)}, at)
	}
	middle := low + (high-low)/2
	if err := s.release(ctx, t, low, middle, at); err != nil {
		return err
	}
	return s.release(ctx, t, middle+1, high, at)
}
