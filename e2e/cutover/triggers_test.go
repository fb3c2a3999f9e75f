package cutover

import (
	"fmt"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestTriggersFeedTwoSubscribersWithoutLogicalDecodingOrASuperuser(t *testing.T) {
	t.Parallel()
	source := pgtest.NewOn(t, pgtest.Server(t, "wal_level=replica", "fsync=off"))
	address, _ := url.Parse(source.URL)
	address.User = url.UserPassword("shop", "secret")
	source.Exec("CREATE ROLE shop LOGIN PASSWORD 'secret'; ALTER DATABASE " + address.Path[1:] + " OWNER TO shop; SET LOCAL ROLE shop;" + shop)
	subscribe := func(target *pgtest.DB) *harness.Migration {
		return harness.New(t, fmt.Sprintf("source: {url: %q, capture: trigger}\ntarget: {url: %q}", address, target.URL))
	}
	near, far := pgtest.New(t), pgtest.New(t)
	first, second := subscribe(near), subscribe(far)
	var sold atomic.Int64
	refusal := sell(t, source, &sold)
	run := first.Start("run")
	second.Must("run", "--until", "loaded")
	first.AwaitLoad(run)
	run.Kill()

	source.Exec("TRUNCATE audit")
	source.Exec("ALTER TABLE customers ADD tier text NOT NULL DEFAULT 'none'")
	run = first.Start("run")
	harness.AwaitLines(t, near, run, "SELECT tier FROM customers WHERE id = 2", "none")
	first.Must("verify")
	first.Must("reload", "public.audit")
	first.Must("cutover", "--no-fallback", "--fence")
	wantText(t, refusal(), "fenced")
	harness.WantEqual(t, source, near)

	first.Must("finish", "--yes")
	second.Must("run", "--until", "caught-up")
	harness.WantEqual(t, source, far)
	source.Want("SELECT count(*) FROM _pontoon.log", "0")
	second.Must("finish", "--yes")
	source.Want("SELECT nspname FROM pg_namespace WHERE nspname ~ 'pontoon' UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal")
}
