package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// musterProgram returns the absolute path of a muster, and its version. Given no program, it builds this
// repository's into the directory bin.
func musterProgram(ctx context.Context, program, bin string) (path, version string, err error) {
	if program == "" {
		log.Print("building muster")
		program = filepath.Join(bin, "muster")
		if _, err := output(exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", program, "./cmd/muster")); err != nil {
			return "", "", fmt.Errorf("run this in e2e/peers, or name a binary with -muster: %w", err)
		}
	}
	if path, err = filepath.Abs(program); err != nil {
		return "", "", err
	}
	version, err = output(exec.CommandContext(ctx, path, "--version"))
	return path, version, err
}

// findMuster measures muster with its default settings, by way of muster bench.
func findMuster(ctx context.Context, program, bin string, callers []int) (engine, error) {
	program, version, err := musterProgram(ctx, program, bin)
	if err != nil {
		return engine{}, err
	}
	start := func(ctx context.Context, dir string) (*server, measureFunc, error) {
		return startMuster(ctx, program, dir)
	}
	return engine{name: musterName, version: version, callers: callers, start: start}, nil
}

func startMuster(ctx context.Context, program, dir string) (*server, measureFunc, error) {
	port, err := freePort()
	if err != nil {
		return nil, nil, err
	}
	addr := net.JoinHostPort(loopback, port)
	url, token := "http://"+addr, "MUSTER_ADMIN_TOKEN="+rand.Text()+rand.Text()
	cmd := exec.Command(program, "serve", "--data", filepath.Join(dir, "data"), "--listen", addr)
	cmd.Env = append(os.Environ(), token)
	srv, err := serve(ctx, cmd, dir, func(ctx context.Context) error { return getOK(ctx, url+"/readyz") })
	return srv, func(ctx context.Context, callers int, span time.Duration) (sample, error) {
		cmd := exec.CommandContext(ctx, program, "bench", "--nodes", "100", "--callers", strconv.Itoa(callers), "--for", span.String(), "--json")
		// An empty configuration keeps the user's saved contexts out of it.
		cmd.Env = append(os.Environ(), token, "MUSTER_URL="+url, "MUSTER_CONFIG_DIR="+filepath.Join(dir, "config"))
		report, err := output(cmd)
		if err != nil {
			return sample{}, err
		}
		return parseBench(report)
	}, err
}

func getOK(ctx context.Context, url string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, resp.Status)
	}
	return nil
}

// parseBench reads muster bench's report. A run in which anything failed gives no figure.
func parseBench(report string) (sample, error) {
	var r struct {
		Rate   float64 `json:"lifecycles_per_s"`
		P50    float64 `json:"p50_ms"`
		P99    float64 `json:"p99_ms"`
		Errors *int    `json:"errors"`
	}
	switch err := json.Unmarshal([]byte(report), &r); {
	case err != nil:
		return sample{}, fmt.Errorf("reading muster bench's report: %w\n%s", err, report)
	case r.Errors != nil && *r.Errors > 0:
		return sample{}, fmt.Errorf("muster bench counted errors:\n%s", report)
	case r.Errors == nil || r.Rate <= 0 || r.P50 <= 0 || r.P99 <= 0:
		return sample{}, fmt.Errorf("muster bench's report lacks a figure:\n%s", report)
	}
	return sample{rate: r.Rate, latencyMS: r.P50, p99MS: r.P99}, nil
}
