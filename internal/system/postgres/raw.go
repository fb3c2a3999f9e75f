package postgres

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A CopyFormat describes the COPY of a pair's carried columns on one side.
type CopyFormat struct {
	// Name is the same where the rows mean the same. It is empty if they hold for no other database.
	Name   string
	Option string // COPY's FORMAT
}

const binaryCopy, textCopy = "binary", "text"

// portable matches further types, and arrays, whose binary form every server writes and reads alike.
var portable = regexp.MustCompile(`^(boolean|smallint|integer|bigint|real|double precision|numeric|money|text|bpchar|character varying|bytea|"bit"|bit varying|` +
	`date|time(stamp)? with(out)? time zone|interval|uuid|jsonb?|inet|cidr|macaddr8?|point|(int4|int8|num|ts|tstz|date)(multi)?range)(\[\])?$`)

// CopyFormatOf is given the types of the columns on one side.
func CopyFormatOf(pair *change.Pair, typeOf func(column int) change.Type) CopyFormat {
	f, hasBytes := CopyFormat{Option: binaryCopy}, false
	for c, place := range pair.Columns {
		if place == change.NotCarried {
			continue
		}
		t := typeOf(c)
		if t.Family == change.Other && !portable.MatchString(t.Base) {
			f.Option = textCopy
		}
		// As text, bytes take twice their size.
		if hasBytes = hasBytes || t.Family == change.Binary; t.Family == change.LargeObject || hasBytes && f.Option == textCopy {
			return CopyFormat{}
		}
		f.Name += fmt.Sprintf("%s %s %d %d %s, ", Dialect, t.Base, t.Size, t.Scale, when(t.Family == change.Other, t.Declared))
	}
	return f
}

func sourceFormat(pair *change.Pair) CopyFormat {
	return CopyFormatOf(pair, func(c int) change.Type { return pair.Source.Columns[c].Type })
}

// RawFormat implements change.RawSnapshot.
func (*snapshot) RawFormat(pair *change.Pair) string { return sourceFormat(pair).Name }

// ReadRaw implements change.RawSnapshot.
func (s *snapshot) ReadRaw(ctx context.Context, pair *change.Pair, chunk change.Chunk, emit func([]byte, int) error) error {
	var columns []string
	for c, place := range pair.Columns {
		if place != change.NotCarried {
			columns = append(columns, Quote(pair.Source.Columns[c].Name))
		}
	}
	g, format := &rowGatherer{emit: emit}, sourceFormat(pair).Option
	if err := s.copyOut(ctx, pair, change.Selection{Chunks: []change.Chunk{chunk}}, strings.Join(columns, ", "), format, g); err != nil {
		return err
	}
	if format == binaryCopy {
		g.messages-- // the trailer
	}
	return emit(g.piece, max(g.messages, 0))
}

// A rowGatherer joins the messages of a COPY, which are one row each.
type rowGatherer struct {
	emit     func([]byte, int) error
	piece    []byte
	messages int
}

func (g *rowGatherer) Write(message []byte) (int, error) {
	const pieceSize = 512 << 10
	if len(g.piece) >= pieceSize {
		if err := g.emit(g.piece, g.messages); err != nil {
			return 0, err
		}
		g.piece, g.messages = g.piece[:0], 0
	}
	g.piece, g.messages = append(g.piece, message...), g.messages+1
	return len(message), nil
}
