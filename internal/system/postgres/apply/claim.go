package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
)

// copying lists the load of each chunk that this process has claimed.
type copying struct {
	sync.Mutex
	loads []int64
}

func (c *copying) leave(load int64) {
	c.Lock()
	defer c.Unlock()
	if i := slices.Index(c.loads, load); i >= 0 {
		c.loads = slices.Delete(c.loads, i, i+1)
	}
}

// Claim implements change.Loader. The claim is a row lock, so it ends with its transaction.
// It prefers a table that no other writer has, whose rows then keep their order: that is quicker to index and to scan.
func (l loader) Claim(ctx context.Context, point change.Position) (name change.Name, chunk change.Chunk, _ change.ChunkWriter, _ error) {
	w, err := l.begin(ctx)
	if err != nil {
		return name, chunk, nil, err
	}
	claimOutside := func(loads []int64) error {
		return w.conn.QueryRow(ctx, l.sql(`SELECT c.id, c.load, c.chunk, l.source_schema, l.source_table
			FROM {chunks} c, LATERAL (SELECT * FROM {loads} WHERE id = c.load OFFSET 0) l
			WHERE c.copied IS NULL AND (c.load = ANY ($3)) IS NOT TRUE AND l.xout = $1 AND l.point = $2 ORDER BY c.id LIMIT 1 FOR UPDATE OF c SKIP LOCKED`),
			l.name, point, loads).Scan(&w.chunk, &w.load, &chunk, &name.Schema, &name.Name)
	}
	l.copying.Lock()
	if err = claimOutside(l.copying.loads); errors.Is(err, pgx.ErrNoRows) && len(l.copying.loads) > 0 {
		err = claimOutside(nil)
	}
	l.copying.loads = append(l.copying.loads, w.load)
	l.copying.Unlock()
	if err == nil {
		return name, chunk, w, nil
	}
	w.Close()
	if errors.Is(err, pgx.ErrNoRows) {
		return name, chunk, nil, nil
	}
	return name, chunk, nil, fmt.Errorf("claim a chunk: %w", err)
}
