package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report/output"
)

const (
	clusterLabelFlag  = "cluster-label"
	clusterLabelUsage = "Add the label cluster, with this value, to every Prometheus metric"
)

// outputFlags say where a report goes.
type outputFlags struct {
	format choice
	files  []string
}

func (f *outputFlags) register(cmd *cobra.Command) {
	f.format.registerShort(cmd, cmd.Flags(), "output", "o", "The output format", report.Formats()...)
	cmd.Flags().StringArrayVar(&f.files, "report", nil, "Also write the report to a file, given as FORMAT=FILE, such as sarif=safety.sarif. You can repeat this flag")
}

// registerPlain is for a command that has no findings to put into a report.
func (f *outputFlags) registerPlain(cmd *cobra.Command) {
	f.format.registerShort(cmd, cmd.Flags(), "output", "o", "The output format", "table", "wide", "json", "yaml")
}

// validate runs before the scan, so that a typing mistake does not cost one.
func (f *outputFlags) validate() error {
	taken := map[string]bool{}
	for _, file := range f.files {
		format, path, _ := strings.Cut(file, "=")
		if path == "" {
			return fmt.Errorf("--report %s: give FORMAT=FILE, such as sarif=safety.sarif", file)
		}
		if err := errors.Join(report.Known(format), writable(path)); err != nil {
			return fmt.Errorf("--report %s: %w", file, err)
		}
		if taken[filepath.Clean(path)] {
			return fmt.Errorf("--report names %s twice; give each format its own file", path)
		}
		taken[filepath.Clean(path)] = true
	}
	return nil
}

// spare refuses a report that would overwrite one of the run's own inputs.
func (f *outputFlags) spare(inputs ...string) error {
	for _, file := range f.files {
		_, path, _ := strings.Cut(file, "=")
		if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }) {
			return fmt.Errorf("--report would overwrite %s, which this run reads; name another file", path)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

func writable(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a directory; name a file", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("the directory %s does not exist; create it", filepath.Dir(path))
	}
	return nil
}

// forPeople reports a format that can be written in parts.
func (f *outputFlags) forPeople() bool { return f.format.value == "table" || f.format.value == "wide" }

func (f *outputFlags) writeFiles(options report.Options, write func(io.Writer, string, report.Options) error) error {
	options.Color = false
	var errs []error
	for _, file := range f.files {
		format, path, _ := strings.Cut(file, "=")
		errs = append(errs, output.File(path, 0o644, func(w io.Writer) error { return write(w, format, options) }))
	}
	return errors.Join(errs...)
}

func (a *app) writeReport(f *outputFlags, r *api.Report, options report.Options) error {
	return a.write(f, options, func(w io.Writer, format string, options report.Options) error {
		return report.Write(w, format, r, options)
	})
}

func (a *app) write(f *outputFlags, options report.Options, write func(io.Writer, string, report.Options) error) error {
	a.progress.clear()
	return errors.Join(f.writeFiles(options, write), write(a.Out, f.format.value, options))
}

func (a *app) reportOptions(cmd *cobra.Command) report.Options { return a.reportOptionsFor(cmd, a.Out) }

func (a *app) reportOptionsFor(cmd *cobra.Command, out io.Writer) report.Options {
	auto := isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	options := report.Options{
		Catalog: a.Catalog, Version: a.Version, Color: a.color.value == "always" || a.color.value == "auto" && auto,
		Command: cmd.Name(), Flags: givenFlags(cmd, except("output", "report", "color", "wait", clusterLabelFlag, "all-contexts", "contexts", "concurrency")),
		Settings: settingsOf(cmd), Brief: a.inDemo,
	}
	options.ClusterLabel, _ = cmd.Flags().GetString(clusterLabelFlag) // Not every command has it.
	if flag := cmd.Flags().Lookup("fail-on"); flag != nil {
		options.FailOn = check.Severity(flag.Value.String())
	}
	if names, err := cmd.Flags().GetStringSlice("allow-incomplete"); err == nil {
		options.Excused = a.excusedRules(names)
	}
	return options
}
