package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/pontoon-db/pontoon/internal/scratch"
)

const (
	loadTables = `CREATE TABLE accounts (id bigint, branch int NOT NULL, balance numeric(12,2), name text, changed timestamptz);
		CREATE TABLE entries (id bigint, account bigint, amount numeric(12,2));`
	loadIndexes = `ALTER TABLE accounts ADD PRIMARY KEY (id); CREATE INDEX ON accounts (branch);
		ALTER TABLE entries ADD PRIMARY KEY (id); CREATE INDEX ON entries (account)`
)

// scatterKeys makes the order of the keys as random as that of UUIDs.
const scatterKeys = `ALTER TABLE accounts ALTER id TYPE bigint USING hashint8extended(id, id); ALTER TABLE entries ALTER id TYPE bigint USING hashint8extended(id, id)`

func fillForLoad(l *lab, rows int, then ...string) *database {
	source := l.create(l.source, loadTables)
	source.exec(fillAccounts("1", fmt.Sprint(rows/3)),
		fmt.Sprintf("INSERT INTO entries SELECT g, g / 2, g %% 10000 / 4.0 FROM generate_series(1, %d) g", rows-rows/3))
	source.exec(then...)
	source.exec(loadIndexes, "VACUUM (FREEZE, ANALYZE)", "CHECKPOINT")
	return source
}

func compareLoads(l *lab) {
	l.raceLoads("Load, 15M rows with indexes", fillForLoad(l, l.rows(15_000_000)))
}

func compareScatteredLoads(l *lab) {
	l.raceLoads("Load, 15M rows with random keys", fillForLoad(l, l.rows(15_000_000), scatterKeys))
}

func (l *lab) raceLoads(title string, source *database) {
	want := source.digest()
	into := func(name, tables string, load func(target *database) sample) contender {
		return contender{name, func() sample {
			target := l.create(l.target, tables, "CHECKPOINT")
			defer target.drop()
			defer target.wantDigest(want)
			return load(target)
		}}
	}
	c := contest{work: title}
	for range l.rounds {
		c.round(
			into("pontoon", "", func(target *database) sample {
				m := l.between(source, target)
				defer func() { m.start("finish", "--yes")() }()
				return m.load()
			}),
			into("table sync", loadTables+loadIndexes, func(target *database) sample { return l.measure(func() { subscribe(source, target) }) }),
			into("pgcopydb", "", func(target *database) sample { return l.measure(func() { pgcopydb(source, target) }) }),
		)
	}
	c.report()
	l.clear()
}

func pgcopydb(source, target *database) {
	cmd := exec.CommandContext(source.ctx, "pgcopydb", "clone", "--source", source.url, "--target", target.url,
		"--dir", filepath.Join(source.dir, target.name), "--no-owner")
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(must(scratch.Program("pg_dump")))+":"+os.Getenv("PATH"))
	if output, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("pgcopydb: %v\n%s", err, output))
	}
}
