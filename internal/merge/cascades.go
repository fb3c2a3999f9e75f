package merge

import (
	"cmp"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A link is a value by which rows refer to their parent, through a foreign key with an action. The zero link refers to nothing.
type link struct {
	*reference
	value string
}

// cascades tells which steps a foreign key's action has made, so that they share the fate of their cause.
//
// No log says so, but their order does: only an action changes a row's reference after its parent has let go of it.
type cascades struct {
	references map[change.Name][]*reference
	// standing has the links that the open transaction's steps have taken from a parent which stays nonetheless, each with its root.
	standing map[link]*root
}

// linkOf returns what one of a step's rows has at one end of a reference.
func (st *step) linkOf(ref *reference, end *table, r row) link {
	if value := st.valueOf(ref, end, r); value != nil {
		return link{ref, ref.parent.identify(ref.parent.keyed(value))}
	}
	return link{}
}

// A move is a step's change of one link into another.
type move struct {
	ref      *reference
	from, to link
}

// moves returns those of a step as a parent, and those as a child.
func (c *cascades) moves(st *step) (asParent, asChild []move) {
	for _, ref := range c.references[st.name] {
		add := func(moves []move, end *table) []move {
			if !ref.acts || st.IsNote || end.name != st.name {
				return moves
			}
			if m := (move{ref, st.linkOf(ref, end, st.old), st.linkOf(ref, end, st.new)}); m.from != m.to {
				return append(moves, m)
			}
			return moves
		}
		asParent, asChild = add(asParent, ref.parent), add(asChild, ref.child)
	}
	return asParent, asChild
}

// causeAmong returns one of these links that a step gives up as a child, or the zero link.
func (st *step) causeAmong(links map[link]*root) link {
	for _, m := range st.asChild {
		if _, among := links[m.from]; among && m.from != (link{}) {
			return m.from
		}
	}
	return link{}
}

// mark enters a step's verdict among the standing links.
func (st *step) mark(standing map[link]*root) {
	for _, m := range st.asParent {
		if delete(standing, m.to); !st.Returning && st.after != nil && st.linkOf(m.ref, m.ref.parent, st.after) != m.to {
			standing[m.from] = cmp.Or(st.root, &root{st.name, st.keyOf(st.key)})
		}
	}
}

// uncascaded counts the leading steps of which none has cascaded from another. A sink may reorder
// what it writes together, and the readers of this node's changes need each cause before its effects.
func uncascaded(steps []*step) int {
	taken := map[link]*root{}
	for i, st := range steps {
		if st.causeAmong(taken) != (link{}) {
			return i
		}
		for _, m := range st.asParent {
			taken[m.from] = st.root
		}
	}
	return len(steps)
}
