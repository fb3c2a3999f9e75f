package apply

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// SetSlots implements change.Owner.
func (o *owner) SetSlots(ctx context.Context, slots change.Slots) error {
	var batch pgx.Batch
	names := []string{}
	for name, position := range slots.Positions {
		names = append(names, name)
		batch.Queue(o.sql(`INSERT INTO {positions} (xout, slot_name, lastcommitpos, lastcommitscn, token)
			SELECT $1, $2, $3, max(lastcommitscn), $4 FROM {positions} WHERE xout = $1
			ON CONFLICT (xout, slot_name) DO UPDATE SET lastcommitpos = $3`), o.name, name, string(position), o.token)
	}
	batch.Queue(o.sql("DELETE FROM {positions} WHERE xout = $1 AND slot_name <> ALL ($2)"), o.name, names)
	batch.Queue(o.sql("UPDATE {owner} SET routing = $2 WHERE xout = $1"), o.name, slots.Routing)
	err := o.transact(ctx, func(tx pgx.Tx) error {
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return o.reflect(ctx, tx, slots)
	})
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.slots = change.Slots{Positions: maps.Clone(slots.Positions), Routing: slots.Routing}
	return nil
}

// Sink implements change.Owner.
func (o *owner) Sink(ctx context.Context, pairs []*change.Pair, slots []string) (change.Sink, error) {
	session, err := o.writer(ctx)
	if err != nil {
		return nil, err
	}
	if err := session.reachKeyOperators(ctx, pairs); err != nil {
		return nil, errors.Join(err, closeConn(session.conn))
	}
	return &sink{session: session, owner: o, slots: slots, tables: newTables(pairs)}, nil
}

// fence locks the slots' rows, on condition of the token and the expected
// positions. These also catch a target that has forgotten commits.
func (o *owner) fence(slots []string) []statement {
	if len(slots) == 0 {
		return []statement{{sql: o.sql("SELECT FROM {owner} WHERE xout = $1 AND token = $2 FOR KEY SHARE"), params: texts(o.name, o.token), want: 1}}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	list := make([]statement, len(slots))
	for i, slot := range slots {
		list[i] = statement{
			sql:    o.sql("SELECT FROM {positions} WHERE xout = $1 AND slot_name = $2 AND token = $3 AND lastcommitpos = $4 FOR UPDATE"),
			params: texts(o.name, slot, o.token, string(o.slots.Positions[slot])), want: 1,
		}
	}
	return list
}

func (o *owner) advance(slots []string, at *change.Event) statement {
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = postgres.Literal(slot)
	}
	return statement{
		sql: o.sql(`UPDATE {positions} SET lastcommitpos = $2, lastcommitscn = $3::text::numeric
			WHERE xout = $1 AND lastcommitpos < $2 AND slot_name = ANY (ARRAY[`) + join(names) + "]::text[])",
		params: texts(o.name, string(at.Position), strconv.FormatUint(at.Number, 10)), want: anyCount,
	}
}

func (o *owner) advanced(slots []string, position change.Position) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, slot := range slots {
		o.slots.Positions[slot] = max(o.slots.Positions[slot], position)
	}
}

func texts(values ...string) [][]byte {
	params := make([][]byte, len(values))
	for i, value := range values {
		params[i] = append([]byte{}, value...)
	}
	return params
}
