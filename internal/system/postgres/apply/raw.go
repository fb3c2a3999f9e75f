package apply

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// RawFormat implements change.RawWriter.
func (*chunkWriter) RawFormat(pair *change.Pair) string {
	if slices.ContainsFunc(newTable(pair).columns, func(c *column) bool { return c.function != nil }) || pair.Target.Reactive {
		return ""
	}
	return targetFormat(pair).Name
}

func targetFormat(pair *change.Pair) postgres.CopyFormat {
	return postgres.CopyFormatOf(pair, func(c int) change.Type { return pair.Target.Columns[pair.Columns[c]].Type })
}

// InsertRaw implements change.RawWriter.
func (w *chunkWriter) InsertRaw(ctx context.Context, pair *change.Pair, rows io.Reader) error {
	if err := w.run(ctx, []statement{control("SAVEPOINT raw")}); err != nil {
		return err
	}
	w.pending = append(w.pending, control("RELEASE raw")) // a transaction may hold many chunks
	t := newTable(pair)
	tag, err := w.conn.PgConn().CopyFrom(ctx, rows, t.copySQL(t.columns, targetFormat(pair).Option))
	if blamesData(err) {
		_, err := w.conn.Exec(ctx, "ROLLBACK TO raw")
		return cmp.Or(err, change.ErrRawRefused)
	}
	if err != nil {
		return unwritten(err)
	}
	w.copied += int(tag.RowsAffected())
	return nil
}
