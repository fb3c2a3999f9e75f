package logical

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

var errDamaged = errors.New("the server sent a message that cannot be read")

// A decoder turns the messages of pgoutput into changes.
type decoder struct {
	relations     *relations
	markerPrefix  string
	committed     uint64
	inTransaction bool
	echoes        string // the origin whose transactions are dropped
	isEcho        bool
	unseen        map[*change.Pair]bool // the tables whose tripwire this transaction has set off
	// begin waits for its transaction's first change, so that one with none becomes a lone Commit.
	begin  *change.Event
	events []change.Event // allocated in blocks
}

func (d *decoder) decode(ctx context.Context, data []byte, batch *change.Batch) (err error) {
	m := &message{rest: data}
	switch kind := m.byte(); kind {
	case 'B':
		lsn := m.uint64()
		d.start(lsn, m.time())
	case 'C':
		m.take(1 + 8)
		lsn := m.uint64()
		d.commit(batch, lsn, m.time())
	case 'I':
		err = d.row(change.Insert, m, batch)
	case 'U':
		err = d.row(change.Update, m, batch)
	case 'D':
		err = d.row(change.Delete, m, batch)
	case 'T':
		err = d.truncate(m, batch)
	case 'R':
		if description := m.description(); !m.damaged {
			err = d.relations.describe(ctx, description)
		}
	case 'M':
		m.take(1 + 8)
		if prefix, id := m.string(), m.cell(); prefix == d.markerPrefix && d.inTransaction {
			d.add(batch, change.Change{Op: change.Marker, Event: &change.Event{Text: string(id)}})
			err = d.relations.requireComplete(ctx)
		} else if prefix == d.markerPrefix+tripwireSuffix && d.inTransaction {
			d.tripped(id, batch)
		} else if prefix == postgres.TagPrefix && d.echoes != "" {
			d.isEcho = string(id) == d.echoes
		}
	case 'Y', 'O': // the name of a type or an origin
	default:
		return errDamaged
	}
	if m.damaged {
		return errDamaged
	}
	return err
}

// start takes the start of the commit record. One past that lies after the end of the one before.
func (d *decoder) start(lsn uint64, at time.Time) {
	d.inTransaction, d.isEcho, d.unseen, d.begin = true, false, nil, d.event(lsn+1, at)
}

func (d *decoder) event(lsn uint64, at time.Time) *change.Event {
	if len(d.events) == 0 {
		d.events = make([]change.Event, 128)
	}
	event := &d.events[0]
	d.events = d.events[1:]
	event.Position, event.Number, event.Time = postgres.Position(lsn), lsn, at
	return event
}

func (d *decoder) add(batch *change.Batch, c change.Change) {
	if d.isEcho {
		return
	}
	if d.begin != nil {
		batch.Add(change.Change{Op: change.Begin, Event: d.begin})
		d.begin = nil
	}
	batch.Add(c)
}

func (d *decoder) commit(batch *change.Batch, lsn uint64, at time.Time) {
	d.committed, d.inTransaction, d.begin = lsn, false, nil
	batch.Add(change.Change{Op: change.Commit, Event: d.event(lsn, at)})
}

func (d *decoder) row(op change.Op, m *message, batch *change.Batch) error {
	r := d.relations.described[m.uint32()]
	if r == nil {
		return errDamaged
	}
	r.rewritten = r.rewritten || op != change.Insert
	c := change.Change{Op: op, Table: r.table}
	for len(m.rest) > 0 {
		switch kind := m.byte(); kind {
		case 'N':
			c.New = r.tuple(m, false, batch)
		case 'K', 'O':
			c.Old = r.tuple(m, kind == 'K', batch)
		default:
			return errDamaged
		}
	}
	if op == change.Delete && c.Old == nil || op != change.Delete && c.New == nil {
		return errDamaged
	}
	d.add(batch, c)
	return nil
}

// tuple decodes a row. One that holds only a key has NULL in place of what was not logged.
func (r *relation) tuple(m *message, keyOnly bool, batch *change.Batch) []change.Value {
	if m.uint16() != len(r.fields) {
		m.fail()
	}
	row := batch.Row(len(r.table.Columns))
	var unwanted change.Value
	for i := range r.fields {
		f := &r.fields[i]
		v := &unwanted
		if f.place >= 0 {
			v = &row[f.place]
		}
		switch m.byte() {
		case 'b':
			f.decoder.Binary(v, m.cell(), batch)
		case 't':
			*v = f.decoder.Text(m.cell(), batch)
		case 'n':
			if f.inKey || !keyOnly {
				v.Kind = change.Null
			}
		case 'u': // stored out of line, and unchanged
		default:
			m.fail()
		}
	}
	return row
}

// truncate tells a whole table's TRUNCATE from that of partitions by whether all its partitions are listed.
func (d *decoder) truncate(m *message, batch *change.Batch) error {
	count := m.uint32()
	m.take(1)
	var listed []*relation
	leaves := map[*change.Pair]int{}
	for range count {
		r := d.relations.described[m.uint32()]
		if r == nil {
			return errDamaged
		}
		if r.partition != "" {
			leaves[r.pair]++
		}
		listed = append(listed, r)
	}
	emptied := map[*change.Pair]bool{}
	for _, r := range listed {
		switch {
		case r.partition == "":
			d.add(batch, change.Change{Op: change.Truncate, Table: r.table})
		case leaves[r.pair] < len(d.relations.leaves[r.pair]):
			d.add(batch, change.Change{Op: change.Truncate, Table: r.table, Event: &change.Event{Text: r.partition}})
		case !emptied[r.pair]:
			emptied[r.pair] = true
			d.add(batch, change.Change{Op: change.Truncate, Table: r.table})
		}
	}
	return nil
}

// A message is read from its front. Past its end it yields zeros, and is marked as damaged.
type message struct {
	rest    []byte
	damaged bool
}

var zeros [16]byte

func (m *message) fail() { m.rest, m.damaged = nil, true }

func (m *message) take(n int) []byte {
	if n > len(m.rest) {
		m.fail()
		return zeros[:]
	}
	taken := m.rest[:n]
	m.rest = m.rest[n:]
	return taken
}

func (m *message) byte() byte     { return m.take(1)[0] }
func (m *message) uint16() int    { return int(binary.BigEndian.Uint16(m.take(2))) }
func (m *message) uint32() uint32 { return binary.BigEndian.Uint32(m.take(4)) }
func (m *message) uint64() uint64 { return binary.BigEndian.Uint64(m.take(8)) }
func (m *message) cell() []byte   { return m.take(int(m.uint32())) }

func (m *message) time() time.Time {
	return time.UnixMicro(int64(m.uint64()) + postgres.Epoch*1e6)
}

func (m *message) string() string {
	text, rest, ended := bytes.Cut(m.rest, []byte{0})
	if m.rest = rest; !ended {
		m.fail()
	}
	return string(text)
}

// A description is a table as it was when the changes that follow were made.
type description struct {
	id      uint32
	name    change.Name
	columns []describedColumn
}

type describedColumn struct {
	name  string
	inKey bool
	typed typeReference
}

type typeReference struct {
	id       uint32
	modifier int32
}

func (m *message) description() description {
	d := description{id: m.uint32(), name: change.Name{Schema: m.string(), Name: m.string()}}
	m.take(1)
	for range m.uint16() {
		d.columns = append(d.columns, describedColumn{inKey: m.byte()&1 != 0, name: m.string(), typed: typeReference{m.uint32(), int32(m.uint32())}})
	}
	return d
}
