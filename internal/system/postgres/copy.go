package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pontoon-db/pontoon/internal/change"
)

// bufferedFrontend reads the rows of a COPY with few system calls.
func bufferedFrontend(r io.Reader, w io.Writer) *pgproto3.Frontend {
	return pgproto3.NewFrontend(bufio.NewReaderSize(Watched(r, w), 256<<10), watchWrites(w, true))
}

func (s *snapshot) Read(ctx context.Context, pair *change.Pair, rows change.Selection, emit func(*change.Batch) error) error {
	r := newRowReader(pair, emit)
	if err := s.copyOut(ctx, pair, rows, list(r.fields, func(f copiedField) string { return f.sql }), binaryCopy, r); err != nil {
		return err
	}
	return r.flush()
}

// copyOut writes the messages of a COPY of the chosen rows.
func (s *snapshot) copyOut(ctx context.Context, pair *change.Pair, rows change.Selection, fields, format string, to io.Writer) error {
	where, whole, err := condition(pair, rows)
	if err != nil {
		return err
	}
	// Without statistics the planner may scan the whole table for each of its chunks.
	sql := when(!whole, "SET LOCAL enable_seqscan = off; ") +
		fmt.Sprintf("COPY (SELECT %s FROM %s AND %s) TO STDOUT (FORMAT %s)", fields, OwnShare(pair.Source), where, format)
	return s.visit(ctx, pair, func(conn *pgx.Conn) error {
		out := &watchedWriter{Writer: to}
		if _, err := conn.PgConn().CopyTo(ctx, out, sql); err != nil && out.err == nil {
			return explainRead(pair.Source, err)
		}
		return out.err
	})
}

// A watchedWriter keeps the receiver's errors from being taken for the source's.
type watchedWriter struct {
	io.Writer
	err error
}

func (w *watchedWriter) Write(message []byte) (n int, err error) {
	n, w.err = w.Writer.Write(message)
	return n, w.err
}

// A rowReader decodes a binary COPY, in which the server sends each row as one message.
type rowReader struct {
	table  *change.Table
	fields []copiedField
	batch  *change.Batch
	begun  bool
	emit   func(*change.Batch) error
}

type copiedField struct {
	sql     string
	place   int
	decoder Decoder
}

func newRowReader(pair *change.Pair, emit func(*change.Batch) error) *rowReader {
	r := &rowReader{table: pair.Source, batch: new(change.Batch), emit: emit}
	for c, column := range pair.Source.Columns {
		if !pair.Reads(c) || column.Generated != nil {
			continue
		}
		field := copiedField{Quote(column.Name), c, DecoderOf(column.Type)}
		if !field.decoder.ReadsBinary() {
			// Unlike a cast, concat prints a value as the stream does. Unlike
			// IS NULL, num_nulls tells a NULL from a record of NULLs.
			field.sql = fmt.Sprintf("CASE num_nulls(%s) WHEN 0 THEN concat(%[1]s) END", field.sql)
			field.decoder = DecoderOf(change.Type{Family: change.Varchar})
		}
		r.fields = append(r.fields, field)
	}
	return r
}

var errDamagedCopy = errors.New("the server sent a damaged row")

func (r *rowReader) Write(message []byte) (int, error) {
	const headerSize, endOfData = 19, -1
	data := message
	if !r.begun {
		r.begun, data = true, data[min(headerSize, len(data)):]
	}
	switch {
	case len(data) >= 2 && int16At(data) == endOfData:
		return len(message), nil
	case len(data) < 2 || int16At(data) != len(r.fields):
		return 0, errDamagedCopy
	}
	data = data[2:]
	row := r.batch.Row(len(r.table.Columns))
	for i := range r.fields {
		field := &r.fields[i]
		if len(data) < 4 || int(int32At(data)) > len(data)-4 {
			return 0, errDamagedCopy
		}
		if size := int(int32At(data)); size < 0 {
			row[field.place].Kind, data = change.Null, data[4:]
		} else {
			field.decoder.Binary(&row[field.place], data[4:4+size], r.batch)
			data = data[4+size:]
		}
	}
	r.batch.Add(change.Change{Op: change.Insert, Table: r.table, New: row})
	if r.batch.Full() {
		return len(message), r.flush()
	}
	return len(message), nil
}

func (r *rowReader) flush() error {
	if full := r.batch; len(full.Changes) > 0 {
		r.batch = new(change.Batch)
		if full.Full() {
			r.batch.Changes = make([]change.Change, 0, len(full.Changes))
		}
		return r.emit(full)
	}
	return nil
}
