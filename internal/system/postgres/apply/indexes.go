package apply

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// The bounds of the memory that the server gets for a definition.
const leastMemory, mostMemory = 16 << 20, 256 << 20

// useMemory yields to the DBA's setting, and to an earlier call in the transaction.
func useMemory(bytes int64) string {
	return postgres.UnlessSet("maintenance_work_mem", fmt.Sprint(bytes>>10))
}

// sortMemory is enough to merge a table's sorted runs in one pass. With more, the runs outgrow the processor's cache.
func sortMemory(tableBytes int64) int64 {
	const bufferPerRun = 512 << 10
	return min(max(int64(math.Sqrt(float64(tableBytes)*bufferPerRun)), leastMemory), mostMemory)
}

// BuildIndexes implements change.Schema. It analyzes each table as soon as that has its indexes.
func (s schema) BuildIndexes(ctx context.Context, parallel int) error {
	indexes, err := s.steps(ctx, stageIndexes)
	if err != nil {
		return err
	}
	analyses, err := s.steps(ctx, stageStatistics)
	if err != nil {
		return err
	}
	slices.SortStableFunc(indexes, func(a, b step) int { return cmp.Compare(b.Bytes, a.Bytes) })
	var total int64
	indexed := map[string]*sync.WaitGroup{}
	for _, step := range slices.Concat(indexes, analyses) {
		total, indexed[step.Target] = total+step.Bytes, new(sync.WaitGroup)
	}
	group, building := errgroup.WithContext(ctx)
	group.SetLimit(max(parallel, 1))
	for _, index := range indexes {
		indexed[index.Target].Add(1)
		group.Go(func() error {
			defer indexed[index.Target].Done()
			return s.build(building, index, index.Bytes*int64(parallel) >= min(2, int64(parallel))*total)
		})
	}
	for i, analysis := range analyses {
		group.Go(func() error {
			indexed[analysis.Target].Wait()
			return s.carryOutAll(building, analyses[i:i+1])
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.carryOutEach(ctx, stageKeys)
}

// build uses the server's own workers only for an index that outlasts the others, since they cost half as much again.
func (s schema) build(ctx context.Context, index step, outlasts bool) error {
	var settings []string
	if !outlasts {
		settings = append(settings, postgres.UnlessSet("max_parallel_maintenance_workers", "0"))
		if isBTree := !strings.Contains(index.SQL, " USING "); isBTree {
			settings = append(settings, useMemory(sortMemory(index.Bytes)))
		}
	}
	return s.transact(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, strings.Join(settings, "; ")); err != nil {
			return err
		}
		return s.carryOut(ctx, tx, []step{index})
	})
}
