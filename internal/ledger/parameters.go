package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/config"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

// SeedParameters stores those of a file's parameters that are not stored yet.
func (l *Ledger) SeedParameters(ctx context.Context, file config.Parameters) error {
	return l.exec(ctx, `INSERT INTO ora2pg_proc_par (xout, param_code, param_type, param_value, minv, maxv)
		SELECT $1::text, "Name", "Type", "Value", nullif("Min", ''), nullif("Max", '')
		FROM json_to_recordset($2) AS p("Name" text, "Type" text, "Value" text, "Min" text, "Max" text)
		WHERE NOT EXISTS (SELECT FROM ora2pg_proc_par WHERE xout = $1 AND lower(trim(param_code)) = lower("Name"))`, l.name, file.List())
}

// Parameters lays the stored parameters over a file's, and names the stored ones that pontoon does not know.
// A value that is out of range is a *change.Refusal.
func (l *Ledger) Parameters(ctx context.Context, file config.Parameters) (inForce config.Parameters, unknown []string, err error) {
	stored, err := collect[struct{ Name, Value string }](ctx, l,
		`SELECT param_code, coalesce(param_value, '') FROM ora2pg_proc_par WHERE xout = $1 ORDER BY 1`, postgres.Once, l.name)
	inForce = file
	for _, one := range stored {
		if mistake := inForce.Set(one.Name, one.Value); errors.Is(mistake, config.ErrUnknownParameter) {
			unknown = append(unknown, one.Name)
		} else if mistake != nil {
			return file, nil, change.Refuse(mistake.Error(), "%s in ora2pg_proc_par is %.40q", one.Name, one.Value)
		}
	}
	return inForce, unknown, err
}

// Differences lists, as Name=value, the parameters of now that were otherwise before.
func Differences(before, now config.Parameters) string {
	earlier := before.List()
	var list []string
	for _, one := range now.List() {
		if !slices.Contains(earlier, one) {
			list = append(list, one.Name+"="+one.Value)
		}
	}
	return strings.Join(list, ", ")
}
