package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/compare"
	"github.com/pontoon-db/pontoon/internal/ledger"
)

// named is the number of a part's differences that are recorded by key.
const named = 1000

// divide cuts a table where the source would, if its key begins with a number. Text is ordered
// by each side's collation, so other tables stay one part, which each side reads in its own chunks.
func (v *verification) divide(ctx context.Context, at *view, whole ledger.Part) ([]ledger.Part, error) {
	pair := v.pairs[whole.Table]
	if at.parked[pair] {
		return nil, errParked
	}
	parts := []ledger.Part{whole}
	source, ok := v.Source.(change.Ranger)
	if _, alike := v.Target.(change.Ranger); !ok || !alike || whole.Low != "" || whole.High != "" || !rangesAlike(pair) {
		return parts, nil
	}
	chunks, err := at.source.Split(ctx, pair)
	if err != nil || len(chunks) == 1 {
		return parts[:min(len(chunks), 1)], err
	}
	for _, chunk := range chunks {
		bound, last := source.Start(chunk), &parts[len(parts)-1]
		fit, misfit := pair.TypeToFit(pair.Key[0]).Fit(change.TextValue(bound))
		if bound = string(change.TrimZeros(fit.AppendText(nil))); misfit == change.Fits && bound != last.Low {
			last.High = bound
			parts = append(parts, ledger.Part{Table: whole.Table, Low: bound})
		}
	}
	return parts, v.Record.Store(ctx, parts, nil)
}

var errParked = change.Refuse("`pontoon reload` brings it back", "the table is parked")

func rangesAlike(pair *change.Pair) bool {
	if pair.Keyless || pair.KeysMayMerge || len(pair.Source.Key) == 0 || pair.Source.Key[0] != pair.Key[0] {
		return false
	}
	from, to := pair.Source.Columns[pair.Key[0]], pair.Target.Columns[pair.Columns[pair.Key[0]]]
	return compare.IsNumber(&from.Type) && compare.IsNumber(&to.Type) && to.NotNull && pair.Target.Indexed(to.Name)
}

func (v *verification) comparison(ctx context.Context, at *view, form *compare.Form, part ledger.Part) (c *compare.Comparison, err error) {
	c = &compare.Comparison{
		Form: form, SpoolDir: v.SpoolDir,
		Source: compare.Side{Snapshot: at.source, Readers: v.sourceReaders}, Target: compare.Side{Snapshot: at.target, Readers: v.targetReaders},
	}
	pair, mirror := form.Pair, compare.Mirror(form.Pair)
	if part.Low == "" && part.High == "" {
		if c.Source.Rows.Chunks, err = change.SplitOnce(ctx, at.source, pair); err == nil {
			c.Target.Rows.Chunks, err = change.SplitOnce(ctx, at.target, mirror)
		}
		return c, err
	}
	if !rangesAlike(pair) {
		return nil, change.Refuse("verify again", "the table's key has changed meanwhile")
	}
	c.Source.Rows.Chunks = []change.Chunk{v.Source.(change.Ranger).Range(pair, part.Low, part.High)}
	c.Target.Rows.Chunks = []change.Chunk{v.Target.(change.Ranger).Range(mirror, part.Low, part.High)}
	return c, nil
}

// check compares one part, deals with its differences, and records it as done.
func (v *verification) check(ctx context.Context, at *view, part ledger.Part) (_ []ledger.Part, err error) {
	pair := v.pairs[part.Table]
	c, err := v.comparison(ctx, at, compare.NewForm(pair, v.Target), part)
	if err != nil {
		return nil, err
	}
	unchecked, err := c.OmitUnknowable(ctx)
	if err != nil {
		return nil, err
	}
	var suspects []compare.Suspect
	if part.Rows, suspects, err = c.Scan(ctx); err != nil {
		return nil, err
	}
	found := &findings{patch: compare.NewPatch(v.SpoolDir, pair)}
	defer found.patch.Close()
	if err := c.Drill(ctx, suspects, func(d *compare.Difference) error { return found.add(c.Form, d, v.Script != nil) }); err != nil {
		return nil, err
	}
	part.Done, part.Position, part.Differences = true, at.source.Point(), found.count
	if found.excuse != "" {
		unchecked = append(unchecked, "rows differ and are left so, since "+found.excuse+"; `pontoon reload` would copy the table as it is now")
	}
	switch {
	case found.count == 0:
	case v.Repairer != nil:
		var obstacle string
		if obstacle, err = v.repair(ctx, c.Form, part, suspects, &found.keys); obstacle != "" {
			unchecked = append(unchecked, "not repaired: "+obstacle)
		}
		part.Repaired = obstacle == ""
	case v.Script != nil:
		err = v.script(found.patch)
	}
	if err != nil {
		return nil, err
	}
	part.Unchecked = strings.Join(unchecked, "; ")
	return nil, v.Record.Store(ctx, []ledger.Part{part}, found.first)
}

type findings struct {
	count, excused int64
	excuse         string
	first          []ledger.Difference
	keys           compare.Keys
	patch          *compare.Patch
}

func (f *findings) add(form *compare.Form, d *compare.Difference, patching bool) error {
	why := excuse(form.Pair, d)
	tally := &f.count
	if why != "" {
		tally, f.excuse = &f.excused, why
	}
	if *tally++; *tally <= named {
		source := form.Pair.Source
		entry := ledger.Difference{Table: source.Name.String(), Kind: d.Kind(), Key: d.Key()}
		for _, c := range d.Columns {
			entry.Columns = append(entry.Columns, source.Columns[c].Name)
		}
		f.first = append(f.first, entry)
	}
	if why != "" {
		return nil
	}
	if f.keys.Add(form, d); patching {
		return f.patch.Add(d)
	}
	return nil
}

// repair compares the suspects again at a fresh point, and writes what differs there while the stream waits.
// So it overwrites no newer change, and repeating it writes nothing. It says why, if the part is not equal now.
func (v *verification) repair(ctx context.Context, form *compare.Form, part ledger.Part, suspects []compare.Suspect, keys *compare.Keys) (obstacle string, err error) {
	var refused *change.Fault
	at, err := v.meet(ctx, []*change.Pair{form.Pair}, func(at *view) error {
		if at.parked[form.Pair] {
			return errParked
		}
		c, err := v.comparison(ctx, at, form, part)
		if err != nil {
			return err
		}
		// The stream must not wait behind the reading of other parts.
		c.Source.Readers, c.Target.Readers = v.readers(), v.readers()
		keys.Narrow(c)
		patch := compare.NewPatch(v.SpoolDir, form.Pair)
		defer patch.Close()
		err = c.Drill(ctx, suspects, func(d *compare.Difference) error {
			if excuse(form.Pair, d) != "" {
				return nil
			}
			return patch.Add(d)
		})
		if err == nil {
			err = patch.Apply(ctx, v.Repairer, func(_ *change.Pair, fault *change.Fault) error {
				refused = cmp.Or(refused, fault)
				return nil
			})
		}
		return err
	})
	if refusal, ok := errors.AsType[*change.Refusal](err); ok {
		return refusal.Error(), nil
	}
	if err != nil {
		return "", err
	}
	if at.close(); refused != nil {
		return fmt.Sprintf("the target refuses a row (%v): see `pontoon check --full`, or reload the table", refused), nil
	}
	return "", nil
}

func (v *verification) script(patch *compare.Patch) error {
	scripter, ok := v.Target.(change.Scripter)
	if !ok {
		return change.Refuse("verify with --repair", "rows differ, and no SQL can be written for this kind of target")
	}
	v.scripting.Lock()
	defer v.scripting.Unlock()
	return patch.Script(v.Script, scripter)
}

// excuse says how a difference may have come about although nothing went wrong. A repair would then undo what the operator chose.
func excuse(pair *change.Pair, d *compare.Difference) string {
	switch {
	case pair.Discard != nil:
		return "`discard` asked the target as it was at each change, and the rows do not show which it dropped"
	case pair.NoRow != change.NoRowStops:
		return "`ignore_updcnt0` passes changes that find no row"
	case pair.Target.Reactive:
		return "the target's replica triggers or rules may have written them"
	}
	sieve, ok := pair.Sieve.(interface{ Excuse(change.Op) string })
	if !ok {
		return ""
	}
	return sieve.Excuse(d.Op())
}
