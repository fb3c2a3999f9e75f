package change

import "errors"

// Crowd is how many changes are committed together where they are written one by one. Until the commit,
// each search for a row or a unique value passes over all the versions that they have left of it.
const Crowd = 1000

// ErrCrowded is a Write's request that its window be rolled back, and committed in Uncrowded parts.
var ErrCrowded = errors.New("too many changes to write one by one in a transaction")

// Uncrowded returns the leading transactions that hold no more than a Crowd, and at least one.
func Uncrowded(window []Change) []Change {
	rows, whole := 0, 0
	for i := range window {
		if op := window[i].Op; op == Commit {
			whole = i + 1
		} else if op > Commit {
			if rows++; rows > Crowd && whole > 0 {
				return window[:whole]
			}
		}
	}
	return window
}

// InOrder reports whether the operator's SQL sees each change, and through it any other table.
func (p *Pair) InOrder() bool {
	return p.Target.Reactive || p.Discard != nil || p.NoRow == NoRowCounted
}
