package stream

import (
	"context"
	"maps"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/spool"
)

// A crew is the writers of one set of slots.
type crew struct {
	// lone writes for all slots at once, while the others rest. With one slot, there are no others.
	lone      *slot
	parallel  []*slot
	committed signal
	dismiss   func()
	// leveling says that the lone writer brings slots that were behind up to the others.
	leveling bool
}

func (c *crew) all() []*slot { return append(slices.Clone(c.parallel), c.lone) }

func (c *crew) wake() {
	for _, slot := range c.all() {
		slot.inbox.changed.raise()
	}
}

func (c *crew) hurry() {
	for _, slot := range c.all() {
		slot.inbox.hurry()
	}
}

// hire replaces the crew, which has nothing left to write.
func (d *dispatcher) hire(ctx context.Context, names []string, parallel bool) error {
	if d.crew != nil {
		d.crew.dismiss()
	}
	working, dismiss := context.WithCancel(ctx)
	c := &crew{committed: newSignal(), dismiss: dismiss, leveling: d.lead != nil}
	start := func(names ...string) (*slot, error) {
		sink, err := d.job.Owner.Sink(ctx, d.job.Plan.Pairs, names)
		if err != nil {
			return nil, err
		}
		s := &slot{
			Stream: d.Stream, name: names[0], sink: sink, inbox: d.newInbox(d.job.Plan.Pairs), open: spool.New(d.job.SpoolDir),
			skips: spool.Map{Dir: d.job.SpoolDir},
			committed: func() {
				d.source.Ack(d.job.Owner.Slots().Least())
				c.committed.raise()
			},
		}
		d.group.Go(func() error {
			if err := s.run(working); working.Err() == nil {
				return err
			}
			return ctx.Err()
		})
		return s, nil
	}
	var err error
	if c.lone, err = start(names...); err != nil {
		return err
	}
	for i := 0; parallel && i < len(names); i++ {
		s, err := start(names[i])
		if err != nil {
			return err
		}
		c.parallel = append(c.parallel, s)
	}
	d.crew = c
	d.logbook.routed(d.routing)
	d.Stream.crew.Store(c)
	return nil
}

// progress has an entry for each stored slot. The lone writer's work counts as the first one's.
func (c *crew) progress(stored change.Slots) []SlotProgress {
	var list []SlotProgress
	for _, name := range slices.Sorted(maps.Keys(stored.Positions)) {
		p := SlotProgress{Name: name, Starting: c == nil}
		if c != nil {
			p.Seeking = c.leveling && stored.Positions[name] > stored.Least()
			for _, slot := range c.all() {
				if slot.name == name {
					slot.addTo(&p)
				}
			}
			if last := c.lone.inbox.lastCommit(); last.Position > p.Last.Position {
				p.Last = last
			}
		}
		p.Last.Position = stored.Positions[name]
		list = append(list, p)
	}
	return list
}
