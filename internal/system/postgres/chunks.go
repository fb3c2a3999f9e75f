package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A chunk holds the rows whose columns are at or above From, and below To. A missing bound is open.
type chunk struct {
	Columns []string `json:"columns,omitempty"`
	From    []string `json:"from,omitempty"`
	To      []string `json:"to,omitempty"`
	Files   int64    `json:"files,omitempty"` // of the table, if the bounds are places in them
	// Heaps, if set, stands in place of the rest. It has a bit for each heap whose rows are chosen.
	Heaps []byte `json:"heaps,omitempty"`
}

// A tableSize is measured from the files, since statistics may be stale or missing.
type tableSize struct {
	Pages []int64 // of each partition, or of the table
	Bytes int64   // with the values that are stored out of line
	Files int64   // a hash that changes when one is rewritten or attached
}

const sizesQuery = `
	SELECT schema, name, array_agg(pg_relation_size(part.oid) / current_setting('block_size')::int),
		sum(pg_relation_size(part.oid) + coalesce(pg_relation_size(nullif(part.reltoastrelid, 0)), 0))::bigint,
		hashtextextended(array_agg((pg_relation_filenode(part.oid), attached.xmin) ORDER BY part.oid)::text COLLATE "C", 0) | 1
	FROM unnest($1::text[], $2::text[]) u(schema, name), to_regclass(format('%I.%I', schema, name)) id,
		LATERAL (SELECT id UNION SELECT relid FROM pg_partition_tree(id)) tree(member)
	JOIN pg_class part ON part.oid = member
	LEFT JOIN pg_inherits attached ON inhrelid = member AND part.relispartition
	GROUP BY 1, 2`

func readSizes(ctx context.Context, q Querier, pairs []*change.Pair) (map[change.Name]tableSize, error) {
	schemas, names := NamesParameters(pairs)
	rows, err := Select[struct {
		change.Name
		tableSize
	}](ctx, q, sizesQuery, schemas, names)
	sizes := map[change.Name]tableSize{}
	for _, row := range rows {
		sizes[row.Name] = row.tableSize
	}
	return sizes, err
}

func (s *snapshot) Split(ctx context.Context, pair *change.Pair) ([]change.Chunk, error) {
	if pair.Keyless {
		return s.byPages(pair), nil
	}
	size := s.sizes[pair.Source.Name]
	var bounds [][]string
	var err error
	if count := s.chunksOf(size); count > 1 && hasIndexedKey(pair) {
		err = s.visit(ctx, pair, func(conn *pgx.Conn) (err error) {
			bounds, err = keyBounds(ctx, conn, pair.Source, size, count)
			return err
		})
	}
	return chunk{Columns: pair.Source.ColumnNames(pair.Source.Key)}.cutAt(bounds), err
}

func (s *snapshot) chunksOf(size tableSize) int64 {
	return (size.Bytes + s.chunkBytes - 1) / s.chunkBytes
}

// cutAt divides a chunk that has no bounds.
func (c chunk) cutAt(bounds [][]string) (chunks []change.Chunk) {
	if len(bounds) == 0 {
		return []change.Chunk{chunk{}.text()}
	}
	for _, to := range append(bounds, nil) {
		c.From, c.To = c.To, to
		chunks = append(chunks, c.text())
	}
	return chunks
}

func (c chunk) text() change.Chunk {
	text, _ := json.Marshal(c) // strings and numbers always can be
	return change.Chunk(text)
}

// hasIndexedKey reports whether the pair's key holds the table's own. Ranges of
// another would each cost a scan of the whole table, and would miss NULLs.
func hasIndexedKey(pair *change.Pair) bool {
	return pair.Source.Key != nil && !slices.ContainsFunc(pair.Source.Key, func(c int) bool { return !slices.Contains(pair.Key, c) })
}

func (size tableSize) totalPages() (total int64) {
	for _, pages := range size.Pages {
		total += pages
	}
	return max(total, 1)
}

// keyBounds takes evenly spaced keys from a sample of the table's pages.
func keyBounds(ctx context.Context, conn *pgx.Conn, table *change.Table, size tableSize, count int64) ([][]string, error) {
	const pagesPerChunk = 48
	percent := min(100, 100*float64(pagesPerChunk*count)/float64(size.totalPages()))
	key := list(table.Key, func(c int) string { return Quote(table.Columns[c].Name) })
	alias := func(c int) string { return fmt.Sprint("k", c) }
	rows, _ := conn.Query(ctx, fmt.Sprintf(`SELECT DISTINCT ON (tile) ARRAY[%s]
		FROM (SELECT %s, ntile(%d) OVER (ORDER BY %[2]s) FROM %[4]s TABLESAMPLE SYSTEM (%g)) sample(%s, tile)
		WHERE tile > 1 ORDER BY tile, %[6]s`,
		list(table.Key, func(c int) string { return "concat(" + alias(c) + ")" }), key, count, OwnRows(table), percent, list(table.Key, alias)),
		pgx.QueryExecModeExec)
	bounds, err := pgx.CollectRows(rows, pgx.RowTo[[]string])
	if err != nil {
		return nil, explainRead(table, err)
	}
	return bounds, nil
}

// condition returns SQL that holds for the selected rows, and whether the whole table must be scanned for them.
func condition(pair *change.Pair, rows change.Selection) (sql string, whole bool, err error) {
	ranges := []string{"false"}
	for _, text := range rows.Chunks {
		var c chunk
		if err := json.Unmarshal([]byte(text), &c); err != nil {
			return "", false, change.Refuse("load the table again", "a stored chunk of %s cannot be read", pair.Source.Name)
		}
		if c.Heaps != nil {
			return inHeaps(pair, c.Heaps), true, nil
		}
		ranges = append(ranges, c.condition(pair.Source))
	}
	sql = "(" + strings.Join(ranges, " OR ") + ")"
	if rows.Keys != nil {
		return sql + " AND (" + keysCondition(pair, rows.Keys) + ")", false, nil
	}
	return sql, slices.Contains(ranges, "true"), nil
}

// condition states what both bounds share as equalities. An index scan ends only by
// the first column of a comparison, so each chunk would run on to the end of that value.
func (c chunk) condition(table *change.Table) string {
	sql := "true"
	for len(c.From) > 1 && len(c.To) > 1 && c.From[0] == c.To[0] {
		sql += " AND " + asBase(table, c.Columns[0]) + " = " + Literal(c.From[0])
		c = chunk{Columns: c.Columns[1:], From: c.From[1:], To: c.To[1:]}
	}
	columns := list(c.Columns, func(name string) string { return asBase(table, name) })
	return sql + when(c.From != nil, " AND ("+columns+") >= ("+list(c.From, Literal)+")") +
		when(c.To != nil, " AND ("+columns+") < ("+list(c.To, Literal)+")")
}

// asBase names a column as its base type, since a domain over an enum has no operators.
func asBase(table *change.Table, name string) string {
	if c := table.ColumnIndex(name); c >= 0 {
		return Quote(name) + "::" + table.Columns[c].Type.Base
	}
	return Quote(name)
}

// keysCondition has one join for each pattern of NULLs among the keys, which is nearly always one.
func keysCondition(pair *change.Pair, keys [][]change.Value) string {
	byNulls := map[string][][]change.Value{}
	for _, row := range keys {
		var nulls string
		for _, c := range pair.Key {
			if row[c].Kind == change.Null {
				nulls += " AND " + Quote(pair.Source.Columns[c].Name) + " IS NULL"
			}
		}
		byNulls[nulls] = append(byNulls[nulls], row)
	}
	terms := []string{"false"}
	for nulls, rows := range byNulls {
		known := slices.DeleteFunc(slices.Clone(pair.Key), func(c int) bool { return rows[0][c].Kind == change.Null })
		terms = append(terms, keysJoin(pair.Source, known, rows)+nulls)
	}
	return strings.Join(terms, " OR ")
}

func keysJoin(table *change.Table, columns []int, rows [][]change.Value) string {
	if len(columns) == 0 {
		return "true"
	}
	return fmt.Sprintf("(%s) IN (SELECT %s FROM unnest(%s) keys(%s))",
		list(columns, func(c int) string { return asBase(table, table.Columns[c].Name) }),
		list(columns, func(c int) string { return fmt.Sprintf("k%d::%s", c, table.Columns[c].Type.Base) }),
		list(columns, func(c int) string {
			return "ARRAY[" + list(rows, func(row []change.Value) string { return Literal(inputText(row[c])) }) + "]"
		}),
		list(columns, func(c int) string { return fmt.Sprint("k", c) }))
}

// Ranges implements change.Ranger.
type Ranges struct{}

// Start implements change.Ranger.
func (Ranges) Start(text change.Chunk) string {
	var c chunk
	if json.Unmarshal([]byte(text), &c) != nil || len(c.From) == 0 {
		return ""
	}
	return c.From[0]
}

// Range implements change.Ranger.
func (Ranges) Range(pair *change.Pair, low, high string) change.Chunk {
	c := chunk{Columns: []string{pair.Source.Columns[pair.Key[0]].Name}}
	if low != "" {
		c.From = []string{low}
	}
	if high != "" {
		c.To = []string{high}
	}
	return c.text()
}
