package stream

import "github.com/pontoon-db/pontoon/internal/change"

// Counts measure what has passed a point since the stream started.
type Counts struct {
	Changes, Bytes, Commits, IdleCommits int64
}

func (c *Counts) count(changes []change.Change, i, bytes int, inside bool) {
	switch {
	case changes[i].Op > change.Commit:
		c.Changes++
		c.Bytes += int64(bytes)
	case isIdle(changes, i, inside):
		c.IdleCommits++
	case changes[i].Op == change.Commit:
		c.Commits++
	}
}

func (c *Counts) add(d Counts) {
	*c = Counts{c.Changes + d.Changes, c.Bytes + d.Bytes, c.Commits + d.Commits, c.IdleCommits + d.IdleCommits}
}

func (c *Counts) less(d Counts) Counts {
	return Counts{c.Changes - d.Changes, c.Bytes - d.Bytes, c.Commits - d.Commits, c.IdleCommits - d.IdleCommits}
}
