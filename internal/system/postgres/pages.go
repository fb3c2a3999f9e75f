package postgres

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pontoon-db/pontoon/internal/change"
)

// mostPartitions keeps the readers within the server's table of locks: a range of pages takes its rows from every partition.
const mostPartitions = 100

// Pages implements change.Pager.
func (s *snapshot) Pages(pair *change.Pair) (chunks []change.Chunk, lasting bool) {
	if len(s.sizes[pair.Source.Name].Pages) > mostPartitions+1 { // and their parent
		return nil, false
	}
	return s.byPages(pair), s.logged && hasIndexedKey(pair)
}

func (s *snapshot) byPages(pair *change.Pair) []change.Chunk {
	size := s.sizes[pair.Source.Name]
	return chunk{Columns: []string{"ctid"}, Files: size.Files}.cutAt(pageBounds(size, max(s.chunksOf(size), 1)))
}

// Moved implements change.Pager.
func (s *snapshot) Moved(pair *change.Pair, text change.Chunk) bool {
	var c chunk
	return json.Unmarshal([]byte(text), &c) != nil || c.Files != 0 && (c.Files != s.sizes[pair.Source.Name].Files || !s.logged)
}

// pageBounds cuts by page number. A range takes its pages from every partition that is that long.
func pageBounds(size tableSize, count int64) [][]string {
	var bounds [][]string
	perChunk := (size.totalPages() + count - 1) / count
	longer := slices.Clone(size.Pages)
	for page := int64(0); ; {
		if longer = slices.DeleteFunc(longer, func(pages int64) bool { return pages <= page }); len(longer) == 0 {
			return bounds
		}
		if page > 0 {
			bounds = append(bounds, []string{fmt.Sprintf("(%d,0)", page)})
		}
		page += max(perChunk/int64(len(longer)), 1)
	}
}
