// Package reconcile is the job that makes a target's tables equal to the source's by comparing them, with no log.
package reconcile

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/compare"
	"github.com/pontoon-db/pontoon/internal/ledger"
)

// A Job is all that a comparison needs. No pair is Keyless.
type Job struct {
	Pairs    []*change.Pair
	Source   change.Database
	Target   change.Target
	Parallel int
	SpoolDir string
}

// A Reconciliation is one pass of a Job.
type Reconciliation struct {
	job  Job
	mu   sync.Mutex
	pass ledger.Pass
}

// New returns a pass that is ready to be applied, or written as a script.
func New(job Job) *Reconciliation { return &Reconciliation{job: job} }

// Found returns what the comparison has found so far. It may be called at any time.
func (r *Reconciliation) Found() ledger.Pass {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pass
}

func (r *Reconciliation) note(update func(*ledger.Pass)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	update(&r.pass)
}

// withPatch compares each side at one moment, and passes on what would remove the differences.
func (r *Reconciliation) withPatch(ctx context.Context, use func(*compare.Patch) error) error {
	r.note(func(p *ledger.Pass) { *p = ledger.Pass{} })
	patch := compare.NewPatch(r.job.SpoolDir, r.job.Pairs...)
	defer patch.Close()
	if err := r.compareAll(ctx, patch); err != nil {
		return err
	}
	return use(patch)
}

func (r *Reconciliation) compareAll(ctx context.Context, patch *compare.Patch) error {
	peeker, ok := r.job.Target.(change.Peeker)
	if !ok {
		return change.Refuse("choose another source.capture", "this kind of target cannot be read back")
	}
	source, err := change.Image(ctx, r.job.Source, r.job.Pairs)
	if err != nil {
		return fmt.Errorf("take a snapshot of the source: %w", err)
	}
	defer source.Close()
	mirrors := make([]*change.Pair, len(r.job.Pairs))
	for i, pair := range r.job.Pairs {
		mirrors[i] = compare.Mirror(pair)
	}
	target, err := peeker.Peek(ctx, mirrors)
	if err != nil {
		return fmt.Errorf("take a snapshot of the target: %w", err)
	}
	defer target.Close()
	for _, pair := range compare.ParentsFirst(r.job.Pairs) {
		c := &compare.Comparison{Form: compare.NewForm(pair, r.job.Target), SpoolDir: r.job.SpoolDir}
		if c.Source, err = r.side(ctx, source, pair); err == nil {
			c.Target, err = r.side(ctx, target, compare.Mirror(pair))
		}
		if err == nil {
			err = r.compareTable(ctx, c, patch)
		}
		if err != nil {
			return fmt.Errorf("compare %s: %w", pair.Source.Name, err)
		}
	}
	return nil
}

func (r *Reconciliation) side(ctx context.Context, snapshot change.Snapshot, pair *change.Pair) (compare.Side, error) {
	chunks, err := change.SplitOnce(ctx, snapshot, pair)
	return compare.Side{Snapshot: snapshot, Rows: change.Selection{Chunks: chunks}, Readers: semaphore.NewWeighted(int64(r.job.Parallel))}, err
}

func (r *Reconciliation) compareTable(ctx context.Context, c *compare.Comparison, patch *compare.Patch) error {
	omitted, err := c.OmitUnknowable(ctx)
	if err != nil {
		return err
	}
	rows, err := c.Whole(ctx, func(d *compare.Difference) error {
		if due, err := isDue(c.Pair, d); !due {
			return err
		}
		r.note(func(p *ledger.Pass) { p.Count(d.Op()) })
		return patch.Add(d)
	})
	r.note(func(p *ledger.Pass) {
		p.Tables, p.Rows = p.Tables+1, p.Rows+rows
		for _, why := range omitted {
			p.Uncompared = append(p.Uncompared, c.Pair.Source.Name.String()+": "+why)
		}
	})
	return err
}

// A switchable is a Sieve that may drop all changes of one operation.
type switchable interface{ Drops(change.Op) bool }

// isDue reports whether the table's rules let a difference be removed. A row that the
// source lacks is deleted only if its filter would have let that row through.
func isDue(pair *change.Pair, d *compare.Difference) (bool, error) {
	if sieve, ok := pair.Sieve.(switchable); ok && sieve.Drops(d.Op()) {
		return false, nil
	}
	if pair.Sieve == nil || d.Wanted != nil {
		return true, nil
	}
	row := make([]change.Value, len(pair.Columns))
	for c, place := range pair.Columns {
		if place != change.NotCarried {
			row[c], _ = pair.Source.Columns[c].Type.Fit(d.Held[place]) // what does not fit is judged as it is
		}
	}
	kept, err := pair.Sieve.Row(row, nil)
	if err == nil && kept != nil {
		var due bool
		if due, err = pair.Sieve.Change(&change.Change{Op: change.Delete, Table: pair.Source, Old: row}, nil); err == nil {
			return due, nil
		}
	}
	if err != nil {
		return false, change.Refuse("correct the table's rule, or remove that row", "on a row that only the target holds, %v", err)
	}
	return false, nil
}
