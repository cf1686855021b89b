package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

// conditions says how and on what the figures were taken.
func conditions(ctx context.Context, flags string, engines []engine) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Each figure is the median of the rounds (%s), with the load generator sharing the cores.\n\n", flags)
	fmt.Fprintf(&b, "- machine: %s, %d cores, %s/%s, %s\n", cpuModel(ctx), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	for _, e := range engines {
		fmt.Fprintf(&b, "- %s: %s\n", e.name, e.version)
	}
	return b.String()
}

func cpuModel(ctx context.Context) string {
	if runtime.GOOS == "darwin" {
		if model, err := output(exec.CommandContext(ctx, "sysctl", "-n", "machdep.cpu.brand_string")); err == nil {
			return model
		}
	} else if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := regexp.MustCompile(`(?m)^model name\s*: (.+)$`).FindSubmatch(info); match != nil {
			return string(match[1])
		}
	}
	return "unknown CPU"
}

// moduleVersion returns the version of a module that is linked into this program.
func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == path {
				return dep.Version
			}
		}
	}
	return "(unknown version)"
}
