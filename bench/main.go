// Command bench compares the built binary, at its default settings, with its
// peers on two throw-away servers. docs/performance.md explains the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
)

// A benchmark is one or more rows of the report.
type benchmark struct {
	name string
	run  func(*lab)
}

func main() {
	binary := flag.String("binary", "bin/pontoon", "the binary to measure")
	only := flag.String("only", "", "run only the benchmarks whose names match this `regexp`")
	rounds := flag.Int("rounds", 3, "measurements behind each median")
	scale := flag.Float64("scale", 1, "multiplies every number of rows")
	flag.Parse()
	chosen, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	l := &lab{ctx: ctx, binary: *binary, rounds: *rounds, scale: *scale}
	defer l.close()
	// Vacuum and checkpoints are kept out of the measurements, and a subscription starts without waiting.
	l.open("shared_buffers=1GB", "max_wal_size=16GB", "checkpoint_timeout=1h", "autovacuum=off", "wal_retrieve_retry_interval=10ms")
	fmt.Printf("%-34s %-16s %9s %11s %11s %12s %s\n", "Work", "By", "Wall", "Source CPU", "Target CPU", "Peak memory", "Pontoon's speed, CPU against it")
	for _, b := range slices.Concat(catchUps(), others) {
		if chosen.MatchString(b.name) {
			b.run(l)
		}
	}
}

var others = []benchmark{
	{"load", compareLoads},
	{"scattered", compareScatteredLoads},
	{"verify", compareVerification},
	{"comparison", compareReconciliation},
	{"recordings", compareRecordings},
	{"distance", compareDistances},
	{"filters", compareFilters},
	{"cutover", measureCutovers},
	{"mysql", compareMySQL},
	{"triggers", compareTriggers},
	{"latency", measureLatencies},
	{"transaction", measureLargeTransaction},
	{"scale", measureScale},
	{"tenfold", measureLargeLoad},
}
