package logical

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/spool"
)

// early holds the large transactions that the server sends before they end. That
// spares it spilling them to its own disk, which costs more than decoding them.
type early struct {
	dir       string
	open      map[uint32]*earlyTransaction
	receiving *earlyTransaction // between the start and the stop of one of its parts
	committed *earlyTransaction // being decoded
	buffer    []byte
}

type earlyTransaction struct {
	messages *spool.Log
	undone   map[uint32]bool // subtransactions
	reader   *spool.LogReader
	end      uint64
	at       time.Time
}

// take keeps a message if it is about such a transaction, and reports whether it was.
func (e *early) take(data []byte, d *decoder) (taken bool, err error) {
	m := &message{rest: data[1:]}
	switch kind := data[0]; {
	case kind == 'E':
		e.receiving = nil
	case e.receiving != nil && kind == 'O': // the name of an origin, which has no transaction id
	case e.receiving != nil:
		if m.uint32(); !m.damaged {
			err = e.receiving.messages.Append(data)
		}
	case kind == 'S':
		id := m.uint32()
		if e.open[id] == nil {
			e.open[id] = &earlyTransaction{messages: spool.NewLog(e.dir), undone: map[uint32]bool{}}
		}
		e.receiving = e.open[id]
	case kind == 'A':
		id, part := m.uint32(), m.uint32()
		if t := e.open[id]; t != nil {
			if t.undone[part] = true; part == id {
				t.messages.Clear()
				delete(e.open, id)
			}
		}
	case kind == 'c':
		err = e.commit(m, d)
	default:
		return false, nil
	}
	if m.damaged {
		return true, errDamaged
	}
	return true, err
}

func (e *early) commit(m *message, d *decoder) (err error) {
	id := m.uint32()
	t := e.open[id]
	if t == nil {
		return errDamaged
	}
	m.take(1)
	start := m.uint64()
	t.end, t.at = m.uint64(), m.time()
	d.start(start, t.at)
	delete(e.open, id)
	e.committed = t
	t.reader, err = t.messages.Drain()
	return err
}

// release decodes the committed transaction until the batch is full or it ends.
func (e *early) release(ctx context.Context, d *decoder, batch *change.Batch) error {
	t := e.committed
	for !batch.Full() {
		data, err := t.reader.Next(e.reuse)
		if errors.Is(err, io.EOF) {
			d.commit(batch, t.end, t.at)
			t.messages.Clear()
			e.committed, e.buffer = nil, nil
			return nil
		}
		if err != nil {
			return err
		}
		if len(t.undone) > 0 && t.undone[binary.BigEndian.Uint32(data[1:])] {
			continue
		}
		// Without the id that follows its kind, it is an ordinary message.
		data[4] = data[0]
		if err := d.decode(ctx, data[4:], batch); err != nil {
			return err
		}
	}
	return nil
}

func (e *early) reuse(n int) []byte {
	e.buffer = slices.Grow(e.buffer[:0], n)[:n]
	return e.buffer
}

func (e *early) close() {
	for _, t := range e.open {
		t.messages.Clear()
	}
	clear(e.open)
	if e.committed != nil {
		e.committed.messages.Clear()
	}
}
