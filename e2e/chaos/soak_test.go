package chaos

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pontoon-db/pontoon/e2e/harness"
	"github.com/pontoon-db/pontoon/internal/scratch"
	"github.com/pontoon-db/pontoon/internal/scratch/pgtest"
)

var soak = flag.Duration("soak", 0, "replicate for this `long`, and see that nothing grows")

// The gauges, each with what its median may gain from the second third of a soak to the last.
var gauges = map[string]float64{
	"go_gc_heap_live_bytes":         4 << 20,
	"process_resident_memory_bytes": 16 << 20,
	"go_goroutines":                 8,
	"process_open_fds":              4,
	"source_wal_bytes":              4 << 20,
	"history_events":                0,
}

const metricsToken = "the-token-of-this-soak"

func TestNothingGrowsInALongRun(t *testing.T) {
	if *soak == 0 {
		t.Skip("`make soak` runs it")
	}
	const samples = 60
	server := pgtest.Server(t, "fsync=off")
	source, target, network := pgtest.NewOn(t, server, shop), pgtest.NewOn(t, server), startProxy(t, server.Port)
	m := harness.Between(t, network.before(source.URL), network.before(target.URL), "slots: 2", "window: 50")
	port, err := scratch.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	m.Env = []string{"OTEL_METRICS_EXPORTER=prometheus", "OTEL_EXPORTER_PROMETHEUS_HOST=127.0.0.1",
		fmt.Sprint("OTEL_EXPORTER_PROMETHEUS_PORT=", port), "PONTOON_METRICS_TOKEN=" + metricsToken}
	app, run := startApplication(t, source, 1), m.Start("run")
	m.Env = nil
	m.AwaitLoad(run)

	series, tick := map[string][]float64{}, time.Tick(*soak/samples)
	for n := range samples {
		<-tick
		sample := scrape(t, port)
		sample["history_events"] = historyEvents(t, m)
		sample["source_wal_bytes"], _ = strconv.ParseFloat(source.Lines(`SELECT max(pg_current_wal_lsn() - restart_lsn) FROM pg_replication_slots`)[0], 64)
		var line string
		for _, name := range slices.Sorted(maps.Keys(gauges)) {
			value, measured := sample[name]
			if !measured {
				t.Fatalf("there is no metric %s", name)
			}
			series[name], line = append(series[name], value), line+fmt.Sprintf(" %s=%.0f", name, value)
		}
		t.Log(line)
		// What an attempt leaves behind shows only if there are many.
		if n%2 == 1 {
			network.cut(all)
		}
	}
	app.stop()
	harness.AwaitEqual(t, source, target, run)
	if err := app.audit(t.Context(), target); err != nil {
		t.Error(err)
	}
	t.Logf("%d sales", len(app.confirmed))
	for name, values := range series {
		first, second, last := median(values[:samples/3]), median(values[samples/3:2*samples/3]), median(values[2*samples/3:])
		if t.Logf("%s: the thirds' medians are %.0f, %.0f and %.0f", name, first, second, last); last-second > gauges[name] {
			t.Errorf("%s grows", name)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func scrape(t *testing.T, port int) map[string]float64 {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/metrics", port), nil)
	request.Header.Set("Authorization", "Bearer "+metricsToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	metrics := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			metrics[name] = number
		}
	}
	return metrics
}

func historyEvents(t *testing.T, m *harness.Migration) float64 {
	var described struct {
		Info struct {
			Length float64 `json:"historyLength,string"`
		} `json:"workflowExecutionInfo"`
	}
	harness.Await(t, func() error {
		p := m.StartProgram("sh", "-ec", `exports=$("$0" env); eval "$exports"; temporal workflow describe --output json -w "$1"`, harness.Binary(t, m.Main), m.Name)
		if p.Wait() != 0 || json.Unmarshal([]byte(p.Stdout()), &described) != nil || described.Info.Length == 0 {
			return errors.New(p.Output())
		}
		return nil
	})
	return described.Info.Length
}
