package apply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
)

// withUploads writes one change with Large values. Each goes piece by piece into
// a large object, which the statement keeps, or reads into its column.
func (s *session) withUploads(ctx context.Context, t *table, c *change.Change, build func(*change.Change) []statement) error {
	if err := s.run(ctx, nil); err != nil {
		return err
	}
	uploaded := *c
	uploaded.New = slices.Clone(c.New)
	var all, spent []uint32
	for _, column := range t.columns {
		column = column.bound()
		v := &uploaded.New[column.source]
		if !v.IsLarge() {
			continue
		}
		if _, misfit := column.Type.Fit(*v); misfit != change.Fits {
			return s.unlink(ctx, all, &failure{statement: &statement{table: t}, cause: &misfitError{column, *v, misfit}})
		}
		object, err := s.upload(ctx, string(v.B))
		if err != nil {
			return fmt.Errorf("upload a value for %s: %w", t.pair.Target.Name, err)
		}
		v.N, all = int64(object), append(all, object)
		if column.Type.Family != change.LargeObject {
			spent = append(spent, object)
		}
	}
	list := build(&uploaded)
	err := s.attempt(ctx, list)
	var failed *failure
	switch {
	case errors.As(err, &failed):
		return s.unlink(ctx, all, err)
	case err != nil:
		return err
	case slices.ContainsFunc(list, func(st statement) bool { return st.ends != nil && st.ends.unwritten() }):
		spent = all
	}
	return s.unlink(ctx, spent, nil)
}

// unlink removes large objects, and then returns outcome.
func (s *session) unlink(ctx context.Context, objects []uint32, outcome error) error {
	if _, err := s.conn.Exec(ctx, "SELECT lo_unlink(o) FROM unnest($1::oid[]) o", objects); err != nil {
		return err
	}
	return outcome
}

func (s *session) upload(ctx context.Context, path string) (object uint32, err error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if err := s.conn.QueryRow(ctx, "SELECT lo_create(0)").Scan(&object); err != nil {
		return 0, err
	}
	piece := make([]byte, 4<<20)
	for offset := int64(0); ; {
		n, err := file.Read(piece)
		if errors.Is(err, io.EOF) {
			return object, nil
		}
		if err == nil {
			_, err = s.conn.Exec(ctx, "SELECT lo_put($1, $2, $3)", object, offset, piece[:n])
		}
		if err != nil {
			return 0, err
		}
		offset += int64(n)
	}
}

// uploaded adds a Large value whose N is by now its large object.
func (in *input) uploaded(c *column, v change.Value) string {
	cast := "convert_from(lo_get(%s), 'UTF8')::" + literalFormat(c.Type.Base)
	switch c.Type.Family {
	case change.LargeObject:
		cast = "%s"
	case change.Binary:
		cast = "lo_get(%s)"
	}
	return in.single(wireOID, change.IntValue(v.N), cast)
}
