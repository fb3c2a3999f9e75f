package postgres

import (
	"testing"

	"github.com/pontoon-db/pontoon/internal/change"
)

func FuzzAnyCellGivesAValue(f *testing.F) {
	f.Add(uint8(change.Decimal), []byte{0, 2, 0, 0, 0x40, 0, 0, 2, 0, 1, 0x13, 0x88})
	f.Add(uint8(change.Instant), []byte("0044-03-15 12:00:00.5+05:30:15 BC"))
	f.Add(uint8(change.Binary), []byte(`\x00ff`))
	f.Fuzz(func(t *testing.T, family uint8, cell []byte) {
		decoder := DecoderOf(change.Type{Family: change.Family(family), Size: 8})
		var binary change.Value
		decoder.Binary(&binary, cell, new(change.Batch))
		if decoder.Text(cell, new(change.Batch)).Kind == change.Absent || binary.Kind == change.Absent {
			t.Error("a cell was lost")
		}
	})
}

func FuzzAnExpressionWithoutNamesIsRenderedAsItCame(f *testing.F) {
	f.Add(`btree (lower("a""b") COLLATE "C", (ARRAY[1, 2])[id], nextval('s."q''"'::regclass), EXTRACT(year FROM 'x;'))`)
	f.Fuzz(func(t *testing.T, sql string) {
		spellings{"id": "id"}.parseList(sql)
		if expr := (spellings{}).parse(sql); len(expr) == 1 && expr[0].SQL != "" && render(expr) != sql {
			t.Errorf("got %q", render(expr))
		}
	})
}
