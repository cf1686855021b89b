package main

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"strings"
	"time"
)

//go:embed lifecycle.sql
var lifecycleScript string

const lifecycleTables = `
CREATE TABLE invocations (id bigserial PRIMARY KEY, status text);
CREATE TABLE agents (id bigint PRIMARY KEY, status text);
CREATE TABLE events (seq bigserial PRIMARY KEY, body text);`

// findSQL measures a lifecycle's writes alone, with no service, node or subscriber:
// the most that a control plane could do if it committed each step to PostgreSQL.
func findSQL(ctx context.Context) (engine, error) {
	pg, err := findPostgres(ctx, "pgbench")
	if err != nil {
		return engine{}, err
	}
	start := func(ctx context.Context, dir string) (*server, measureFunc, error) {
		srv, url, err := pg.start(ctx, dir)
		if err != nil {
			return nil, nil, err
		}
		if err := execSQL(ctx, url, lifecycleTables); err != nil {
			srv.stop()
			return nil, nil, err
		}
		return srv, func(ctx context.Context, callers int, span time.Duration) (sample, error) {
			cmd := pg.command(ctx, "pgbench", "--no-vacuum", "--protocol=prepared", "--file=-",
				"--client="+strconv.Itoa(callers), "--time="+strconv.Itoa(int(span.Seconds())), url)
			cmd.Stdin = strings.NewReader(lifecycleScript)
			report, err := output(cmd)
			if err != nil {
				return sample{}, err
			}
			return parsePgbench(report)
		}, nil
	}
	return engine{name: sqlName, version: pg.version, callers: []int{1, 16, 64}, start: start}, nil
}

// parsePgbench reads pgbench's report, in which one pass through the script is a transaction.
func parsePgbench(report string) (sample, error) {
	var s sample
	for line := range strings.Lines(report) {
		// Any other line fails to match, and changes nothing.
		_, _ = fmt.Sscanf(line, "tps = %f", &s.rate)
		_, _ = fmt.Sscanf(line, "latency average = %f ms", &s.latencyMS)
	}
	if s.rate <= 0 || s.latencyMS <= 0 {
		return sample{}, fmt.Errorf("pgbench's report lacks a rate or a latency:\n%s", report)
	}
	return s, nil
}
