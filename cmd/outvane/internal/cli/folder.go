package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/identity/pki"
	"github.com/outvane/outvane/internal/show"
)

// folder is the directory of keys and bundles that outvane init makes, as --dir names it.
type folder struct {
	*settings
	dir string
}

func folderFlag(cmd *cobra.Command, s *settings) *folder {
	f := &folder{settings: s}
	cmd.Flags().StringVar(&f.dir, "dir", cmp.Or(strings.TrimSpace(os.Getenv("OUTVANE_DIR")), "outvane-pki"), "the `folder` of keys and bundles; also OUTVANE_DIR")
	_ = cmd.MarkFlagDirname("dir") // it fails only for a flag that has not been declared
	return f
}

// chosenFleet returns the fleet that the user asked for, or "" to let [pki.Open] pick the folder's.
func (f *folder) chosenFleet() string {
	if f.set.Given("fleet") || f.fleet != "default" {
		return f.fleet
	}
	return ""
}

func (f *folder) open() (*pki.Authority, error) { return pki.Open(f.dir, f.chosenFleet()) }

func (f *folder) completeNames(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if f.load() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	a, err := f.open()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer a.Close()
	return slices.DeleteFunc(a.Names(), func(name string) bool {
		return !strings.HasPrefix(name, prefix) || slices.Contains(args, name)
	}), cobra.ShellCompDirectiveNoFileComp
}

// signingFlags tell enroll and renew what to sign.
type signingFlags struct {
	from     string
	labels   []string
	days     int
	validFor lifetime
	// stderr gets a note about lines of the --from file that are not devices.
	stderr func() io.Writer
}

func declareSigningFlags(cmd *cobra.Command) *signingFlags {
	o := &signingFlags{stderr: cmd.ErrOrStderr}
	cmd.Flags().StringVar(&o.from, "from", "", "a `file` of devices: a name and labels on each line, or a table with a column \"name\"")
	cmd.Flags().StringSliceVarP(&o.labels, "labels", "l", nil, "`pairs` such as site=lyon, which become labels under device.outvane.dev/")
	cmd.Flags().IntVar(&o.days, "days", 0, "--valid-for, as a `number` of days")
	cmd.Flags().Var(&o.validFor, "valid-for", "the `duration` for which the certificates are valid, such as 90s or 30d (default 3y for a device)")
	cmd.MarkFlagsMutuallyExclusive("days", "valid-for")
	return o
}

// lifetime returns how long the certificates are valid, or zero for the role's default.
func (o *signingFlags) lifetime() time.Duration {
	return cmp.Or(time.Duration(o.validFor), time.Duration(o.days)*oneDay)
}

// requests returns a request for each name, and then for each device in the --from file. A line's own labels override --labels.
func (o *signingFlags) requests(names []string) (requests []pki.Request, err error) {
	if o.days < 0 || o.days > 36500 {
		return nil, fmt.Errorf("--days: use a whole number from 1 to 36500, not %d", o.days)
	}
	common, err := pki.ParseLabels(o.labels)
	if err != nil {
		return nil, fmt.Errorf("--labels: %w", err)
	}
	for _, name := range names {
		requests = append(requests, pki.Request{Name: name, Labels: common})
	}
	if o.from == "" {
		return requests, nil
	}
	text, err := config.ReadLongText(o.from, pki.MaxListBytes)
	if err != nil {
		return nil, fmt.Errorf("--from: %w", err)
	}
	listed, err := pki.ParseList(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.from, err)
	}
	for _, note := range listed.Notes {
		fmt.Fprintf(o.stderr(), "%s: %s\n", show.Text(o.from), note)
	}
	for _, r := range listed.Requests {
		labels := maps.Clone(common)
		maps.Copy(labels, r.Labels)
		requests = append(requests, pki.Request{Name: r.Name, Labels: labels})
	}
	return requests, nil
}

func printRecovered(w io.Writer, names []string) {
	if len(names) > 0 {
		fmt.Fprintf(w, "Still retired, as the broker's folder says and this one had forgotten: %s.\n", show.Text(strings.Join(names, ", ")))
	}
}

func printIssued(w io.Writer, a *pki.Authority, issued pki.Issued) {
	printRecovered(w, a.Recovered)
	for i, name := range issued.Names {
		id, _ := a.Identity(name)
		fmt.Fprintf(w, "%s: valid until %s\n", show.Text(issued.Paths[i]), expiryText(id.Expires))
	}
	if issued.BrokerChanged {
		printBrokerChanged(w, a)
	}
}
