// Package filters migrates tables through filters and transforms with the built binary.
package filters

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const rules = `
constants:
  first_day: select min(day) + 1 from orders
tables:
  - match: public.*
  - match: public.orders
    where: region = 'EU' AND day >= FIRST_DAY
    columns:
      region: {exclude: true}
      paid: {type: boolean, pg_func: "%s"}
  - match: public.prices
    condition: %s
    on_bad_value: [round, cut]
    discard: select from public.prices where id = -:id`

func TestLoadAndStreamFilterAlike(t *testing.T) {
	source := pgtest.New(t, `CREATE TABLE orders (id int PRIMARY KEY, region text, day date, paid char(1), body text);
		INSERT INTO orders SELECT g, CASE WHEN g < 4 THEN 'EU' ELSE 'US' END, date '2030-01-01' + g, 'Y',
			(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n) FROM generate_series(1, 5) g;
		CREATE TABLE prices (id int PRIMARY KEY, shown boolean, amount numeric, label text);
		INSERT INTO prices VALUES (1, true, 1.005, 'long'), (2, false, 2, 'b'), (-9, true, 0, '')`)
	target := pgtest.New(t, "CREATE TABLE prices (id int PRIMARY KEY, shown boolean, amount numeric(6,2), label varchar(2))")
	ends := fmt.Sprintf("source: {url: %q}\ntarget: {url: %q}", source.URL, target.URL)
	m := harness.New(t, ends, fmt.Sprintf(rules, "no_such_function(?)", "IF(INSERT, shown[NEW], hidden[OLD])"))
	service := "pontoon_" + m.Name
	found := m.Want(4, "check")
	for _, want := range []string{"line 1, column 24: hidden names no column", "no_such_function(text) does not exist"} {
		if !strings.Contains(found, want) {
			t.Errorf("check does not say %q:\n%s", want, found)
		}
	}
	target.Want("SELECT ora_table FROM "+service+".ora2pg_tab WHERE condition_error LIKE '%column 24%'", "prices")

	const condition = "IF(INSERT, shown[NEW], shown[OLD])"
	m.Write(ends, fmt.Sprintf(rules, "? = 'Y'", condition))
	run := m.Start("run")
	m.AwaitLoad(run)
	const orders = "SELECT id, paid::text, length(body) FROM orders ORDER BY id"
	target.Want(orders, "2|true|16000", "3|true|16000")

	// The row that enters has a body that the update leaves stored out of line. The constant stays as it was.
	source.Exec(`DELETE FROM orders WHERE id IN (1, 3, 5); UPDATE orders SET paid = 'N', region = CASE id WHEN 2 THEN 'US' ELSE 'EU' END;
		INSERT INTO orders VALUES (6, 'EU', '2030-01-03', 'Y', '');
		UPDATE prices SET amount = amount + 0.01 WHERE id > 0; INSERT INTO prices VALUES (9, true, 0, '')`)
	m.Must("stop")
	run.Want(0)
	target.Want(orders, "4|false|16000", "6|true|0")
	target.Want("SELECT id, amount::text, label FROM prices ORDER BY id", "-9|0.00|", "1|1.02|lo")
	target.Want("SELECT condition, condition_error IS NULL, condition_binds, discard_binds, discard_cmpld FROM "+service+".ora2pg_tab WHERE ora_table = 'prices'",
		condition+"|t|INSERT,shown[NEW],shown[OLD]|id|select from public.prices where id = -$1")
	target.Want("SELECT pg_func FROM "+service+".ora2pg_col WHERE pg_func IS NOT NULL", "? = 'Y'")
	if status := m.Must("status"); !strings.Contains(status, "public.prices.amount: 2 by round") || !strings.Contains(status, "public.prices.label: 2 by cut") {
		t.Error(status)
	}
}
