package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report/output"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot/take"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

type snapshotFlags struct {
	source  sourceFlags
	redact  bool
	keyFile string
}

func (a *app) snapshotCommand() *cobra.Command {
	var f snapshotFlags
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save the state of the cluster, to scan it later with --from",
		Long: `Saves everything that a scan reads, including the answers of kubelets, so that
you can scan it later without the cluster. It always saves all namespaces.

The file is compressed with gzip, and only you can read it. It contains no
Secrets and no environment values. Use - as FILE for stdout.

If something could not be read, the file is still written, and the exit code
is 3.`,
		Example: `  # Save the evidence of an incident, and scan it later
  kubectl safety snapshot incident.json.gz
  kubectl safety scan --from incident.json.gz

  # Replace names and IPs before you share a snapshot
  kubectl safety snapshot --redact for-vendor.json.gz`,
		Args: arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.snapshot(cmd, &f, args[0]) },
	}
	f.source.register(a, cmd)
	cmd.Flags().BoolVar(&f.redact, "redact", false, "Replace names, images, volume handles and IPs with made-up ones")
	cmd.Flags().StringVar(&f.keyFile, "redact-key", "", "The file in which --redact saves the original values. The default is FILE.key")
	showFirst(cmd, "redact", "redact-key", "evidence", "kubelets")
	hide(cmd, "from", "assume-complete", "all-namespaces", "namespace", "color")
	return cmd
}

// complete checks the flags, and chooses the key's file.
func (f *snapshotFlags) complete(a *app, path string) error {
	switch {
	case len(f.source.from) > 0:
		return errors.New("a snapshot is taken of a live cluster; remove --from")
	case path == input.Stdin && isTerminal(a.Out):
		return errors.New("a snapshot is compressed; name a file, or redirect stdout")
	case !f.redact && f.keyFile != "":
		return errors.New("--redact-key is for a redacted snapshot; add --redact")
	case !f.redact:
		return writable(path)
	case f.keyFile == input.Stdin || filepath.Clean(f.keyFile) == filepath.Clean(path) || sameFile(f.keyFile, path):
		return errors.New("--redact-key must be a separate file, because it must not be shared with the snapshot")
	case f.keyFile == "" && path == input.Stdin:
		f.keyFile = "snapshot-" + time.Now().UTC().Format("20060102T150405Z") + ".key"
	case f.keyFile == "":
		f.keyFile = path + ".key"
	}
	return cmp.Or(writable(path), writable(f.keyFile))
}

func (a *app) snapshot(cmd *cobra.Command, f *snapshotFlags, path string) error {
	if err := f.complete(a, path); err != nil {
		return err
	}
	t, err := a.open(cmd, &f.source)
	if err != nil {
		return err
	}
	if t.namespace != "" {
		a.progress.log("A snapshot always has all namespaces. Give -n to `scan --from` instead.")
	}
	recording, err := take.Record(cmd.Context(), t.Runner, scan.Filter{})
	if err == nil {
		err = recording.Extend(cmd.Context(), a.Catalog, a.progress.show)
	}
	save := recording.Save
	if err == nil && f.redact {
		save, err = a.redact(cmd.Context(), recording, f.keyFile)
	}
	if err != nil {
		return err
	}
	if path == input.Stdin {
		err = save(a.Out)
	} else {
		err = output.File(path, 0o600, save)
	}
	if err != nil {
		return err
	}
	return a.tellRecorded(recording.Report, path)
}

// redact writes the key, and returns the function that writes the snapshot.
func (a *app) redact(ctx context.Context, recording *take.Recording, keyFile string) (func(io.Writer) error, error) {
	a.progress.show("redacting")
	redacted, err := recording.Redact(ctx, a.Catalog)
	if err != nil {
		return nil, err
	}
	err = output.File(keyFile, 0o600, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(redacted.Key)
	})
	if err != nil {
		return nil, err
	}
	a.progress.log("The original names are in " + keyFile + ". Keep that file, and do not send it.")
	if len(redacted.Differences) > 0 {
		a.progress.log("warning: redaction changes the result of " + text.Some(redacted.Differences, 5) + "; describe those findings yourself")
	}
	return redacted.Save, nil
}

func (a *app) tellRecorded(r *api.Report, path string) error {
	a.progress.log(fmt.Sprintf("Recorded %s on %s. To scan the snapshot, run: %s",
		text.Count(r.Examined["pods"], "pod"), text.Count(r.Examined["nodes"], "node"), check.Settings{}.Safety("scan", "--from", path).Command))
	if i := slices.IndexFunc(r.Coverage, func(c api.Coverage) bool { return c.Status == check.Incomplete }); i >= 0 {
		a.progress.log(text.Sentence("the snapshot is incomplete: " + r.Coverage[i].Reason))
		return exit{code: exitIncomplete}
	}
	return nil
}
