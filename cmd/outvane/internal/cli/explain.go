package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

const explainedDevices = 30

func explainCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain KIND/NAME",
		Short: "Show whom an object's status is waiting for",
		Long: `Show whom an object's status is waiting for, and which devices are stale or failed.

It reads only Kubernetes. KIND is as for kubectl, and KIND/NAMESPACE/NAME works too.`,
		Example: `  outvane explain edgeservice/camera
  outvane explain job/reindex -n media
  outvane explain edgegroup/oslo --all`,
		Args:              argCount(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := cmd.Flags().StringP("namespace", "n", "", "the object's `namespace`; without it, the kubeconfig's")
	all := cmd.Flags().Bool("all", false, fmt.Sprintf("list every device, not the worst %d", explainedDevices))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, ref, err := s.findObject(args, *namespace)
		if err != nil {
			return err
		}
		explanation, err := cluster.Explain(cmd.Context(), ref)
		if err != nil {
			return err
		}
		lines := sheetLines(cmd.OutOrStdout(), &explanation.Sheet)
		return printLines(cmd.OutOrStdout(), append(lines, deviceLines(explanation.Devices, *all)...))
	}
	return cmd
}

// findObject reads a command's KIND/NAME or KIND NAME, and opens the cluster.
func (s *settings) findObject(args []string, namespace string) (*inspect.Cluster, topics.ObjectRef, error) {
	ref, err := parseObject(strings.Join(args, "/"), namespace)
	if err != nil {
		return nil, ref, err
	}
	cluster, err := s.cluster()
	return cluster, ref, err
}

func parseObject(text, namespace string) (topics.ObjectRef, error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return topics.ObjectRef{}, fmt.Errorf("%q names no object: write KIND/NAME, as in edgeservice/camera", text)
	}
	if len(parts) == 3 {
		if namespace != "" && namespace != parts[1] {
			return topics.ObjectRef{}, fmt.Errorf("%q is not in the namespace %q: give only one", text, namespace)
		}
		namespace = parts[1]
	}
	return topics.ParseObjectRef(strings.ToLower(parts[0]) + "/" + cmp.Or(namespace, "_") + "/" + parts[len(parts)-1])
}

func deviceLines(devices []inspect.DeviceState, all bool) []string {
	if len(devices) == 0 {
		return nil
	}
	shown := devices
	if !all {
		shown = devices[:min(len(devices), explainedDevices)]
	}
	width := show.LabelWidth - 1
	for _, v := range shown {
		width = max(width, len(v.Device))
	}
	line := func(device, state, detail string) string {
		return strings.TrimSpace(fmt.Sprintf("%-*s %-10s %s", width, device, state, show.Text(detail)))
	}
	lines := []string{"", line("DEVICE", "STATE", "DETAIL")}
	for _, v := range shown {
		lines = append(lines, line(v.Device, v.State.String(), v.Detail))
	}
	if more := len(devices) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more: add --all", more))
	}
	return lines
}
