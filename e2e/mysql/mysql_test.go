// Package mysql migrates from real MySQL and MariaDB servers with the built binary.
package mysql

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch"
	"github.com/pontoon-db/pontoon/internal/scratch/mytest"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const shop = `
	CREATE TABLE customers (id int unsigned AUTO_INCREMENT PRIMARY KEY, name varchar(20) CHARSET gbk NOT NULL DEFAULT '无名', visits bigint unsigned DEFAULT 0,
		mood enum('sad', 'glad') DEFAULT 'glad', facts json, flags bit(10), wait time(1), share float, photo blob, born date,
		seen timestamp(3) DEFAULT CURRENT_TIMESTAMP(3), INDEX (name(2)));
	CREATE TABLE orders (customer int unsigned, line int, amount decimal(8,2), PRIMARY KEY (customer, line), FOREIGN KEY (customer) REFERENCES customers (id));
	CREATE TABLE log (note char(9), n int);
	INSERT INTO customers (name, visits, facts, flags, wait, share, photo, born)
		WITH RECURSIVE g (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM g WHERE n < 500)
		SELECT CONCAT('客户', n), 18446744073709500000 + n, JSON_OBJECT('n', n, 'long', 1.5e0), n, '-100:00:00.5', n / 7, x'00ff', '1999-12-31' FROM g;
	INSERT INTO orders SELECT id, 0, id / 4 FROM customers`

const customers = "SELECT concat_ws('|', id, name, visits, mood) FROM %s.customers ORDER BY id"

// keepWriting changes all tables until the function that it returns is called.
func keepWriting(t *testing.T, source *mytest.DB) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			_, err := source.Pool.Exec(fmt.Sprintf(`BEGIN; UPDATE customers SET visits = visits + 1, mood = 1 + %d %% 2 WHERE id = 1 + %[1]d * 7 %% 500;
				INSERT INTO customers () VALUES (); INSERT INTO orders VALUES (1, %[1]d, 0.25); DELETE FROM orders WHERE line = %[1]d - 3;
				INSERT INTO log VALUES ('seen', %[1]d DIV 2); DELETE FROM log WHERE n = %[1]d DIV 3 LIMIT 1; COMMIT`, n))
			if err != nil {
				t.Error(err)
				return
			}
			time.Sleep(30 * time.Millisecond)
		}
	})
	stop = func() { cancel(); writer.Wait() }
	t.Cleanup(stop)
	return stop
}

func TestMigratesDespiteKills(t *testing.T) {
	t.Cleanup(mytest.Stop)
	t.Run("MySQLToPostgreSQL", intoPostgreSQL)
	t.Run("MariaDBToMessages", intoMessages)
	t.Run("MySQLToTuples", intoTuples)
	t.Run("MySQLByTriggers", byTriggers)
	t.Run("PostgreSQLToMariaDBAndBack", intoMariaDB)
	t.Run("SnapshotsAndComparisonsBothWays", inPasses)
	t.Run("SeveralPublishersFeedOneMySQLTable", fromSeveralPublishers)
}

func intoPostgreSQL(t *testing.T) {
	t.Parallel()
	source, target := mytest.New(t, scratch.MySQL, shop), pgtest.New(t)
	m := harness.Between(t, source.URL, target.URL)
	stop := keepWriting(t, source)
	run := m.Start("run")
	harness.AwaitLines(t, target, run, "SELECT count(*) > 0 FROM "+source.Name+".customers", "t")
	run.Kill()
	run = m.Start("run")
	source.Exec("FLUSH BINARY LOGS; INSERT INTO log VALUES ('mark', -1)")
	harness.AwaitLines(t, target, run, "SELECT note FROM "+source.Name+".log WHERE n = -1", "mark")
	run.Kill()
	run = m.Start("run")
	m.AwaitLoad(run)
	source.Exec("ALTER TABLE customers ADD tier char(4) NOT NULL DEFAULT 'none' AFTER id; UPDATE customers SET tier = 'gold' WHERE id = 2")
	harness.AwaitLines(t, target, run, "SELECT tier FROM "+source.Name+".customers WHERE id < 3 ORDER BY id", "none", "gold")
	m.Must("verify")
	source.Exec("SET sql_log_bin = 0; INSERT INTO log VALUES ('unlogged', -2)")
	m.Want(4, "verify")
	m.Must("verify", "--repair")
	stop()
	m.Must("cutover", "--no-fallback")

	for _, query := range []string{
		customers, "SELECT concat_ws('|', customer, line, amount) FROM %s.orders ORDER BY customer, line", "SELECT concat_ws('|', note, n) FROM %s.log ORDER BY n",
	} {
		query = fmt.Sprintf(query, source.Name)
		target.Want(query, source.Lines(query)...)
	}
	target.Want("SELECT facts, flags, wait, photo, born FROM "+source.Name+".customers WHERE id = 1", `{"n": 1, "long": 1.5}|\x0001|-100:00:00.5|\x00ff|1999-12-31`)
	next := source.Lines("SELECT MAX(id) + 1 FROM customers")[0]
	target.Want("INSERT INTO "+source.Name+".customers DEFAULT VALUES RETURNING id, name, mood", next+"|无名|glad")
}

// intoMessages runs the manual's file, with other addresses.
func intoMessages(t *testing.T) {
	t.Parallel()
	source, service, folder := mytest.New(t, scratch.MariaDB, shop), pgtest.New(t), t.TempDir()
	manual, err := os.ReadFile("../../docs/mysql.md")
	if err != nil {
		t.Fatal(err)
	}
	file := regexp.MustCompile("(?s)name: shop\n(.*?)```").FindSubmatch(manual)[1]
	file = regexp.MustCompile("mysql://.*").ReplaceAllLiteral(file, []byte(source.URL))
	file = regexp.MustCompile("postgres://.*").ReplaceAllLiteral(file, []byte("file:"+folder+"\n  format: canal"))
	m := harness.New(t, string(file), "service: {url: '"+service.URL+"'}")
	stop := keepWriting(t, source)
	run := m.Start("run")
	m.AwaitLoad(run)
	run.Kill()
	stop()
	source.Exec("DELETE FROM customers WHERE id = 501; ALTER TABLE customers ADD rank int FIRST; UPDATE customers SET rank = 7, name = '新' WHERE id = 2")
	m.Must("run", "--until", "caught-up")

	rows, text := map[string]string{}, []byte{}
	paths, _ := filepath.Glob(folder + "/*customers*.jsonl")
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		text = append(text, content...)
	}
	for line := range bytes.Lines(text) {
		var message struct {
			Type string
			Data []map[string]json.RawMessage
		}
		if err := json.Unmarshal(line, &message); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		for _, row := range message.Data {
			id := string(row["id"])
			if delete(rows, id); message.Type != "DELETE" {
				rows[id] = strings.ReplaceAll(fmt.Sprintf("%s|%s|%s|%s", id, row["name"], row["visits"], row["mood"]), `"`, "")
			}
		}
	}
	got, want := slices.Sorted(maps.Values(rows)), slices.Sorted(slices.Values(source.Lines(fmt.Sprintf(customers, source.Name))))
	if !slices.Equal(got, want) || !bytes.Contains(text, []byte("ADD rank")) || !bytes.Contains(text, []byte(`"rank":7`)) {
		t.Errorf("the messages give %d rows and the source has %d, or others; they end in %s", len(got), len(want), text[max(len(text)-2000, 0):])
	}
}
