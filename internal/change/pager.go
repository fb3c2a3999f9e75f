package change

import "context"

// A Pager is a Snapshot that can divide a table by where its rows lie. Each page is then read
// once, whereas every range of a random key takes its rows from all over the table.
type Pager interface {
	// Pages returns chunks that together cover the table however it grows, or nil if it is better Split.
	// Lasting says that a load can resume from them, unless they have Moved: the stream names each row that changes its place.
	Pages(pair *Pair) (chunks []Chunk, lasting bool)
	// Moved reports whether a chunk of an earlier snapshot may now hold other rows, although no change has touched them.
	Moved(pair *Pair, chunk Chunk) bool
}

// SplitOnce divides a table into chunks that need hold for this snapshot alone.
func SplitOnce(ctx context.Context, snapshot Snapshot, pair *Pair) ([]Chunk, error) {
	if pager, ok := snapshot.(Pager); ok {
		if chunks, _ := pager.Pages(pair); chunks != nil {
			return chunks, nil
		}
	}
	return snapshot.Split(ctx, pair)
}
