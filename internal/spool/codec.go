package spool

import (
	"encoding/binary"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A codec turns changes into records and back. Tables stay in memory, and travel as numbers.
type codec struct {
	tables  []*change.Table
	numbers map[*change.Table]int64
}

func (c *codec) number(table *change.Table) int64 {
	n, ok := c.numbers[table]
	if !ok {
		if c.numbers == nil {
			c.numbers = map[*change.Table]int64{}
		}
		n = int64(len(c.tables))
		c.tables, c.numbers[table] = append(c.tables, table), n
	}
	return n
}

func (c *codec) encode(out []byte, ch *change.Change) []byte {
	return Encode(out, ch, c.number(ch.Table))
}

// Encode appends a change, with a number in place of its table. A journal stores the result, so it is part of that one's format.
func Encode(out []byte, ch *change.Change, table int64) []byte {
	out = binary.AppendVarint(out, int64(ch.Op))
	out = binary.AppendVarint(out, int64(ch.Seq))
	out = binary.AppendVarint(out, table)
	out = appendBytes(appendRow(appendRow(out, ch.Old), ch.New), ch.RowID)
	if e := ch.Event; e != nil {
		out = appendBytes(appendBytes(out, []byte(e.Position)), []byte(e.Text))
		out = binary.AppendVarint(out, int64(e.Number))
		out = binary.AppendVarint(out, e.Time.UnixMicro())
	}
	return out
}

func appendBytes(out, data []byte) []byte {
	return append(binary.AppendVarint(out, int64(len(data))), data...)
}

func appendRow(out []byte, row []change.Value) []byte {
	out = binary.AppendVarint(out, int64(len(row)))
	for i := range row {
		v := &row[i]
		switch {
		case v.Kind <= change.Null:
			out = append(out, byte(v.Kind))
		case v.N == 0 && v.Nanos == 0:
			out = appendBytes(append(out, byte(v.Kind), 0, 0), v.B)
		case v.Nanos == 0 && len(v.B) == 0:
			out = append(binary.AppendVarint(append(out, byte(v.Kind)), v.N), 0, 0)
		default:
			out = binary.AppendVarint(binary.AppendVarint(append(out, byte(v.Kind)), v.N), int64(v.Nanos))
			out = appendBytes(out, v.B)
		}
	}
	return out
}

func (c *codec) decode(in record, batch *change.Batch) change.Change {
	ch, table, _ := Decode(in, batch) // this process has encoded it
	ch.Table = c.tables[table]
	return ch
}

// Decode undoes Encode, and reports whether the data was whole. The change borrows from it.
func Decode(data []byte, batch *change.Batch) (ch change.Change, table int64, ok bool) {
	in := record(data)
	ch.Op, ch.Seq, table = change.Op(in.int()), uint32(in.int()), in.int()
	ch.Old, ch.New, ch.RowID = in.row(batch), in.row(batch), in.bytes()
	if len(in) > 0 {
		ch.Event = &change.Event{
			Position: change.Position(in.bytes()), Text: string(in.bytes()),
			Number: uint64(in.int()), Time: time.UnixMicro(in.int()).UTC(),
		}
	}
	return ch, table, in != nil
}

// A record is the unread rest of an encoded change. It is nil once more was asked of it than it holds.
type record []byte

func (r *record) int() int64 {
	n, size := binary.Varint(*r)
	if size <= 0 {
		*r = nil
		return 0
	}
	*r = (*r)[size:]
	return n
}

// count reads a number of things that take a byte or more each.
func (r *record) count() int {
	if n := r.int(); uint64(n) <= uint64(len(*r)) {
		return int(n)
	}
	*r = nil
	return 0
}

func (r *record) bytes() []byte {
	n := r.count()
	if n == 0 {
		return nil
	}
	data := (*r)[:n:n]
	*r = (*r)[n:]
	return data
}

func (r *record) row(batch *change.Batch) []change.Value {
	n := r.count()
	if n == 0 {
		return nil
	}
	row := batch.Row(n)
	for i := range row {
		if len(*r) == 0 {
			*r = nil
			break
		}
		v := &row[i]
		v.Kind, *r = change.Kind((*r)[0]), (*r)[1:]
		if v.Kind > change.Null {
			v.N, v.Nanos, v.B = r.int(), int32(r.int()), r.bytes()
		}
	}
	return row
}
