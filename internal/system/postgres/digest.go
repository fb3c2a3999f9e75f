package postgres

import (
	"context"
	"fmt"
	"math"
	"math/big"

	"github.com/jackc/pgx/v5"

	"github.com/pontoon-db/pontoon/internal/change"
)

func rowHash(table *change.Table, columns []int) string {
	hash := "1"
	for _, c := range columns {
		hash = chainHash(&table.Columns[c], hash)
	}
	return hash
}

// heapOf keeps 32 consecutive numbers in one heap. Such rows tend to lie together, and their heap then stays in the processor's cache.
func heapOf(table *change.Table, key []int, heaps int) string {
	hash := rowHash(table, key)
	if last := table.Columns[key[len(key)-1]]; last.Type.Family == change.Integer {
		hash = fmt.Sprintf("hashint8extended(coalesce(%s::bigint >> 5, 0), %s)", Quote(last.Name), rowHash(table, key[:len(key)-1]))
	}
	return fmt.Sprintf("(%s & %d)::int", hash, heaps-1)
}

// Heaps implements change.Heaper.
func (s *snapshot) Heaps(ctx context.Context, pair *change.Pair, columns []int, n int) ([]change.Digest, error) {
	sql := fmt.Sprintf("SELECT %s, count(*), (sum(%s) %% 9223372036854775807)::bigint FROM %s GROUP BY 1",
		heapOf(pair.Source, pair.Key, n), rowHash(pair.Source, columns), OwnShare(pair.Source))
	heaps := make([]change.Digest, n)
	return heaps, s.visit(ctx, pair, func(conn *pgx.Conn) error {
		// The planner expects as many groups as keys, and would sort the table.
		_, err := conn.Exec(ctx, "SET LOCAL enable_sort = off; SET LOCAL work_mem = '32MB'")
		if err == nil {
			var heap int
			var count, sum int64
			rows, _ := conn.Query(ctx, sql, pgx.QueryExecModeDescribeExec)
			_, err = pgx.ForEachRow(rows, []any{&heap, &count, &sum}, func() error {
				heaps[heap] = change.Digest{Rows: count, Sum: uint64(sum)}
				return nil
			})
		}
		if err != nil {
			return explainRead(pair.Source, err)
		}
		return nil
	})
}

// OfHeaps implements change.Heaper.
func (*snapshot) OfHeaps(_ *change.Pair, wanted []bool) change.Chunk {
	c := chunk{Heaps: make([]byte, len(wanted)/8)}
	for i, is := range wanted {
		if is {
			c.Heaps[i/8] |= 1 << (i % 8)
		}
	}
	return c.text()
}

func inHeaps(pair *change.Pair, heaps []byte) string {
	return fmt.Sprintf("get_bit(%s::bytea, %s) = 1", Literal(fmt.Sprintf(`\x%x`, heaps)), heapOf(pair.Source, pair.Key, 8*len(heaps)))
}

// Digest implements change.Digester.
func (s *snapshot) Digest(ctx context.Context, pair *change.Pair, columns []int, chunk change.Chunk) (digest change.Digest, err error) {
	where, whole, err := condition(pair, change.Selection{Chunks: []change.Chunk{chunk}})
	if err != nil {
		return digest, err
	}
	sql := when(!whole, "SET LOCAL enable_seqscan = off; ") +
		fmt.Sprintf("SELECT count(*), coalesce(sum(%s), 0) FROM %s AND %s", rowHash(pair.Source, columns), OwnShare(pair.Source), where)
	err = s.visit(ctx, pair, func(conn *pgx.Conn) error {
		results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
		if err != nil {
			return explainRead(pair.Source, err)
		}
		var sum big.Int
		row := results[len(results)-1].Rows[0]
		_, err = fmt.Sscan(string(row[0])+" "+string(row[1]), &digest.Rows, &sum)
		digest.Sum = sum.And(&sum, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
		return err
	})
	return digest, err
}

// chainHash hashes a column with the hash of those before it as the seed. The types' own
// functions are used only where they tell all values apart: the rest is hashed as text.
func chainHash(column *change.Column, seed string) string {
	name := Quote(column.Name)
	or := func(value, null string) string {
		if column.NotNull {
			return value
		}
		return "coalesce(" + value + ", " + null + ")"
	}
	if !column.NotNull {
		seed += " # num_nulls(" + name + ")"
	}
	switch t := column.Type; {
	case t.Family == change.Integer && t.Size < 8:
		return fmt.Sprintf("hashint4extended(%s, %s)", or(name+"::int", "0"), seed)
	case t.Family == change.Integer: // the function folds the halves of a number together
		return fmt.Sprintf("hashint8extended(%[1]s >> 32, hashint8extended(%[1]s, %s))", or(name+"::bigint", "0"), seed)
	case t.Family == change.Varchar, t.Family == change.Decimal, t.Family == change.Timestamp, t.Family == change.Instant:
		return fmt.Sprintf(`hashtextextended(%s COLLATE "C", %s)`, or(name+"::text", "''"), seed)
	case t.Family == change.Char:
		return fmt.Sprintf(`hashbpcharextended(%s COLLATE "C", %s)`, or(name+"::bpchar", "''"), seed)
	}
	return fmt.Sprintf(`hashtextextended(concat(%s) COLLATE "C", %s)`, name, seed)
}
